package filetree

import (
	"io/fs"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// SyncFilesystems waits until all that was written to the folders' filesystems is
// on disk, and asks each filesystem once. A folder that is gone is passed over.
func SyncFilesystems(folders ...string) error {
	synced := map[uint64]bool{}
	for _, folder := range folders {
		var stat unix.Stat_t
		err := unix.Stat(folder, &stat)
		if Absent(err) {
			continue
		}
		if err != nil {
			return &fs.PathError{Op: "sync", Path: folder, Err: err}
		}
		device := portable.Device(&stat)
		if synced[device] {
			continue
		}
		synced[device] = true
		if err := Flush(folder); err != nil {
			return err
		}
	}
	return nil
}

// SyncTree waits until a small tree's files and folders are on disk. Unlike
// Flush, it does not wait for what other programs have written.
func SyncTree(root string) error {
	err := Descend(root, func(d *Dir, entry Entry) (bool, error) {
		if entry.IsDir {
			return true, d.Each([]string{entry.Name}, (*Dir).syncEntries)
		}
		if stat, _ := d.Stat(entry.Name); IsRegular(&stat) {
			return false, d.SyncFile(entry.Name)
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	return Walk(root, (*Dir).syncEntries)
}

func (d *Dir) syncEntries() error { return d.failure("sync", "", unix.Fsync(d.fd)) }

// SyncFile waits until a plain file's content is on disk.
func (d *Dir) SyncFile(name string) error {
	file, err := d.OpenFile(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// Flush waits until all that was written to the filesystem of dir is on disk.
func Flush(dir string) error {
	return Walk(dir, func(d *Dir) error { return d.failure("sync", "", portable.SyncFilesystem(d.fd)) })
}
