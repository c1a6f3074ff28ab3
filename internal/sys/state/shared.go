package state

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// TryShareFile takes a lock that others may share, and that keeps LockFile
// waiting. It gives ErrLocked while someone has the file to themselves.
func TryShareFile(path string) (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return nil, err
	}
	return lock(path, os.O_CREATE, unix.LOCK_SH|unix.LOCK_NB)
}
