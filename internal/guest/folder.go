//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// The entries of a box's folder by which its init is found.
const (
	// LockName is the lock file, in which init also records a pending reclaim.
	LockName = "lock"
	// socketName holds the version of the protocol. Change it with any change to a
	// message, so that a box which was left running gives process.ErrOutdated.
	socketName = "init-3.sock"
)

// A Holder is a process that locks one byte of a box's lock file. The kernel then
// tells whether it lives and who it is, across reboots and reused PIDs.
type Holder int64

const (
	Init Holder = iota
	Supervisor
)

// Hold locks the byte until this process closes the file or ends.
func (h Holder) Hold(lock *os.File) error {
	return unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: int64(h), Len: 1})
}

// IsAlive reports whether the box in a folder has this process.
func (h Holder) IsAlive(dir string) (bool, error) {
	_, alive, err := h.Find(dir)
	return alive, err
}

// Find returns the process's PID, which is 0 if it is outside our PID namespace.
func (h Holder) Find(dir string) (pid int, alive bool, err error) {
	path := filepath.Join(dir, LockName)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	query := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(h), Len: 1}
	err = unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &query)
	return int(query.Pid), err == nil && query.Type != unix.F_UNLCK, err
}

// End sends the process a first signal, which may be zero for none. It kills the
// process if that outlasts the grace, and returns once it is gone.
func (h Holder) End(dir string, first unix.Signal, grace time.Duration) error {
	pid, alive, err := h.Find(dir)
	if !alive {
		return err
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err == nil {
		defer unix.Close(pidfd)
	}
	// Still holding the lock proves that the PID was not reused meanwhile.
	if again, alive, err := h.Find(dir); !alive || again != pid {
		return err
	}
	if err != nil {
		return fmt.Errorf("cannot reach its process; stop it from where it was started: %w", err)
	}
	_ = unix.PidfdSendSignal(pidfd, first, nil, 0)
	if readableWithin(pidfd, int(grace.Milliseconds())) {
		return nil
	}
	if err := unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
		return err
	}
	AwaitExit(pidfd)
	return nil
}

const forever = -1

// AwaitExit returns once the process of a pidfd has ended.
func AwaitExit(pidfd int) { readableWithin(pidfd, forever) }

// readableWithin waits for input. A pidfd has that once its process has ended.
func readableWithin(fd, millis int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, millis)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// OpenFolder makes the two files that a new init is given.
func OpenFolder(dir string) (lock, listener *os.File, err error) {
	socket := filepath.Join(dir, socketName)
	_ = unix.Unlink(socket)
	listener, err = wire.Listen(socket)
	if err != nil {
		return nil, nil, err
	}
	lock, err = os.OpenFile(filepath.Join(dir, LockName), os.O_RDWR|os.O_CREATE, state.FileMode)
	if err != nil {
		_ = listener.Close()
	}
	return lock, listener, err
}
