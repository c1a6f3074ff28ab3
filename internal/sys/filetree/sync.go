package filetree

import (
	"io/fs"

	"golang.org/x/sys/unix"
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
		device := uint64(stat.Dev) //nolint:unconvert // it is narrower on macOS
		if synced[device] {
			continue
		}
		synced[device] = true
		if err := Walk(folder, (*Dir).Sync); err != nil {
			return err
		}
	}
	return nil
}

// SyncTree waits until a small tree's files and folders are on disk. Unlike
// Flush, it does not wait for what other programs have written.
func SyncTree(root string) error { return Walk(root, (*Dir).syncTree) }

func (d *Dir) syncTree() error {
	entries, err := d.Read()
	if err != nil {
		return err
	}
	var folders []string
	for _, entry := range entries {
		if entry.IsDir {
			folders = append(folders, entry.Name)
		} else if stat, _ := d.Stat(entry.Name); IsRegular(&stat) {
			if err := d.SyncFile(entry.Name); err != nil {
				return err
			}
		}
	}
	if err := d.Each(folders, (*Dir).syncTree); err != nil {
		return err
	}
	return d.failure("sync", "", unix.Fsync(d.fd))
}

// SyncFile waits until a plain file's content is on disk.
func (d *Dir) SyncFile(name string) error {
	file, err := d.OpenFile(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
