package state

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ErrLocked means that someone else holds the lock.
var ErrLocked = errors.New("in use by another command")

// A Lock is a flock on a file or a directory.
type Lock struct{ file *os.File }

// LockFile waits for the lock on a file, which it creates with its folder.
func LockFile(path string) (*Lock, error) { return lockFile(path, unix.LOCK_EX) }

// TryLockFile is LockFile, but gives ErrLocked instead of waiting.
func TryLockFile(path string) (*Lock, error) { return lockFile(path, unix.LOCK_EX|unix.LOCK_NB) }

// TryShareFile takes a lock that others may share, and that keeps LockFile
// waiting. It gives ErrLocked while someone has the file to themselves.
func TryShareFile(path string) (*Lock, error) { return lockFile(path, unix.LOCK_SH|unix.LOCK_NB) }

// LockForChild is LockFile for a lock that lasts as long as any process has the returned file open.
func LockForChild(path string) (*os.File, error) { return fileOf(LockFile(path)) }

// TryLockForChild is LockForChild, but gives ErrLocked instead of waiting.
func TryLockForChild(path string) (*os.File, error) { return fileOf(TryLockFile(path)) }

func fileOf(lock *Lock, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	return lock.file, nil
}

// IsLocked reports whether someone has a file to themselves. It creates nothing.
func IsLocked(path string) bool {
	shared, err := lock(path, 0, unix.LOCK_SH|unix.LOCK_NB)
	if err == nil {
		shared.Unlock()
	}
	return errors.Is(err, ErrLocked)
}

func lockFile(path string, how int) (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(path), DirMode); err != nil {
		return nil, err
	}
	return lock(path, os.O_CREATE, how)
}

// LockDir waits for the lock on an existing directory.
func LockDir(path string) (*Lock, error) {
	return lock(path, unix.O_DIRECTORY, unix.LOCK_EX)
}

// TryLockDir is LockDir, but gives ErrLocked instead of waiting.
func TryLockDir(path string) (*Lock, error) {
	return lock(path, unix.O_DIRECTORY, unix.LOCK_EX|unix.LOCK_NB)
}

// ShareDir waits for a lock on an existing directory that others may share, and that keeps LockDir waiting.
func ShareDir(path string) (*Lock, error) {
	return lock(path, unix.O_DIRECTORY, unix.LOCK_SH)
}

// Await calls try until it gives something other than ErrLocked, and calls slow
// once if that takes a second. It polls because a blocked flock would not
// notice that ctx has ended.
func Await[L any](ctx context.Context, try func() (L, error), slow func()) (none L, _ error) {
	slow = sync.OnceFunc(slow)
	for began := time.Now(); ctx.Err() == nil; {
		if lock, err := try(); !errors.Is(err, ErrLocked) {
			return lock, err
		}
		waited := min(time.Since(began), time.Second)
		if waited == time.Second {
			slow()
		}
		time.Sleep(time.Millisecond + waited/50)
	}
	return none, ctx.Err()
}

func lock(path string, openFlags, how int) (*Lock, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDONLY|openFlags, FileMode)
		if err != nil {
			return nil, err
		}
		err = unix.Flock(int(file.Fd()), how)
		// The last holder may have deleted or replaced what we opened.
		if err == nil && StillAt(file, path) {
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

// StillAt reports whether an open file is the one at path.
func StillAt(file *os.File, path string) bool {
	opened, openedErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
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
