package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ErrLocked means that someone else holds the lock.
var ErrLocked = errors.New("in use by another command")

// A Lock is an exclusive flock on a file or a directory.
type Lock struct{ file *os.File }

// LockFile waits for the lock on a file, which it creates with its folder.
func LockFile(path string) (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return nil, err
	}
	return lock(path, os.O_CREATE, unix.LOCK_EX)
}

// TryLockFile is LockFile, but gives ErrLocked instead of waiting.
func TryLockFile(path string) (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return nil, err
	}
	return lock(path, os.O_CREATE, unix.LOCK_EX|unix.LOCK_NB)
}

// LockDir waits for the lock on an existing directory.
func LockDir(path string) (*Lock, error) {
	return lock(path, unix.O_DIRECTORY, unix.LOCK_EX)
}

// TryLockDir is LockDir, but gives ErrLocked instead of waiting.
func TryLockDir(path string) (*Lock, error) {
	return lock(path, unix.O_DIRECTORY, unix.LOCK_EX|unix.LOCK_NB)
}

func lock(path string, openFlags, how int) (*Lock, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDONLY|openFlags, FileMode)
		if err != nil {
			return nil, err
		}
		err = unix.Flock(int(file.Fd()), how)
		// The last holder may have deleted or replaced what we opened.
		if err == nil && stillAt(file, path) {
			return &Lock{file}, nil
		}
		_ = file.Close()
		switch {
		case errors.Is(err, unix.EWOULDBLOCK):
			return nil, ErrLocked
		case err != nil && !errors.Is(err, unix.EINTR):
			return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
		}
	}
}

func stillAt(file *os.File, path string) bool {
	held, heldErr := file.Stat()
	named, namedErr := os.Stat(path)
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

// Unlock releases the lock. Further calls do nothing.
func (l *Lock) Unlock() {
	if l.file == nil {
		return
	}
	// Closing is not enough while a child between fork and exec shares the file.
	_ = unix.Flock(int(l.file.Fd()), unix.LOCK_UN)
	_ = l.file.Close()
	l.file = nil
}
