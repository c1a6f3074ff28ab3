package filetree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/userns"
)

// Remove deletes a file or tree, if there is one, whoever owns its parts.
func Remove(path string) error {
	if Walk(filepath.Dir(path), func(parent *Dir) error { return parent.Remove(filepath.Base(path)) }) == nil {
		return nil
	}
	return userns.RemoveAll(path)
}

// Remove deletes an entry of d with all that is below it.
func (d *Dir) Remove(name string) error {
	if d.Unlink(name) == nil {
		return nil
	}
	if err := d.Each([]string{name}, (*Dir).empty); err != nil {
		return err
	}
	return d.Unlink(name)
}

func (d *Dir) empty() error {
	entries, err := d.Read()
	var folders []string
	for _, entry := range entries {
		if entry.IsDir {
			folders = append(folders, entry.Name)
		} else if err == nil {
			err = d.Unlink(entry.Name)
		}
	}
	if err != nil {
		return err
	}
	return d.Each(folders, func(sub *Dir) error {
		if err := sub.empty(); err != nil {
			return err
		}
		return unix.Unlinkat(d.fd, sub.Name(), unix.AT_REMOVEDIR)
	})
}

// Move renames a folder, also to another filesystem. At every moment one of
// the two names holds all of it.
func Move(ctx context.Context, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	err := userns.Rename(from, to)
	if !errors.Is(err, unix.EXDEV) {
		return err
	}
	partial := to + ".partial"
	if err = Remove(partial); err == nil {
		err = Copier{}.Tree(ctx, from, partial)
	}
	if err == nil {
		err = Flush(partial)
	}
	if err == nil {
		err = unix.Rename(partial, to)
	}
	if err != nil {
		return errors.Join(err, Remove(partial))
	}
	// The old name goes only once the new one is on disk.
	if err := SyncFilesystems(to); err != nil {
		return err
	}
	return Remove(from)
}

// Size returns the disk space that the readable part of a tree takes.
func Size(root string) int64 {
	var blocks atomic.Int64
	_ = Descend(root, func(d *Dir, entry Entry) (bool, error) {
		stat, _ := d.Stat(entry.Name)
		blocks.Add(stat.Blocks)
		return entry.IsDir, nil
	})
	return blocks.Load() * 512
}
