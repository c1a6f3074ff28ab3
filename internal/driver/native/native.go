//go:build linux

// Package native runs boxes in Linux namespaces, with no other program.
//
// The binary starts itself again as the box's init, which builds the
// filesystem and then starts each command on request. The supervisor stands
// outside and carries the box's network and sockets.
package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
)

// MaxLayers is the most that an image may have: the kernel stacks 500, and two
// are ours.
const MaxLayers = 498

// The entries of a box's folder.
const (
	lockName    = "lock"
	socketName  = "init.sock"
	changesName = "changes"
	workName    = "work"
)

// The processes of a box each lock one byte of its lock file. The kernel then
// tells whether they live and who they are, across reboots and reused PIDs.
const (
	initByte = iota
	supervisorByte
)

// Driver is the native driver.
type Driver struct{}

// Roles lists the jobs for which the driver starts this binary again.
func Roles() []userns.Role {
	return []userns.Role{
		{Name: initRole, Main: runInit}, {Name: supervisorRole, Main: runSupervisor}, {Name: keeperRole, Main: runKeeper},
		{Name: GuestProgram, Main: runGuest}, shiftTask.Role(), sweepTask.Role(),
	}
}

// ChangesDir holds what a box wrote over its image, as an overlay layer.
func ChangesDir(ref driver.Ref) string { return filepath.Join(ref.Dir, changesName) }

// Name implements driver.Driver.
func (Driver) Name() string { return "native" }

// Open implements driver.Driver.
func (d Driver) Open(ref driver.Ref) (driver.Box, error) {
	alive, err := d.Alive(ref)
	if err == nil && !alive {
		err = driver.ErrGone
	}
	return client{ref}, err
}

// Alive implements driver.Driver.
func (Driver) Alive(ref driver.Ref) (bool, error) {
	_, held, err := holder(ref, initByte)
	return held, err
}

// Stop implements driver.Driver.
func (Driver) Stop(ref driver.Ref) error {
	// Init is the last of its PID namespace to go, and the supervisor then
	// winds up by itself.
	const supervisorGraceMillis = 2000
	if err := errors.Join(end(ref, initByte, 0), end(ref, supervisorByte, supervisorGraceMillis), cgroup.Remove(cgroupRecord(ref))); err != nil {
		return err
	}
	return sweepAfter(ref)
}

// Remove implements driver.Driver.
func (d Driver) Remove(ref driver.Ref) error {
	if err := d.Stop(ref); err != nil {
		return err
	}
	removeWorkFolder(ref.Dir)
	return userns.RemoveAll(ref.Dir)
}

// removeWorkFolder deletes what it can of the overlay's scratch space. The kernel
// makes some folders there unreadable; opening them spares Remove a namespace.
func removeWorkFolder(boxDir string) {
	top := filepath.Join(boxDir, workName)
	folder := top
	for _, name := range []string{"work", "incompat", "volatile"} {
		folder = filepath.Join(folder, name)
		_ = os.Chmod(folder, 0o700)
	}
	_ = os.RemoveAll(top)
}

func holdByte(lock *os.File, offset int64) error {
	return unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: offset, Len: 1})
}

// holder finds the process that locks a byte. Its PID is 0 if it is outside our
// PID namespace.
func holder(ref driver.Ref, offset int64) (pid int, held bool, err error) {
	path := filepath.Join(ref.Dir, lockName)
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	} else if err != nil {
		return 0, false, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	query := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1}
	err = unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &query)
	return int(query.Pid), err == nil && query.Type != unix.F_UNLCK, err
}

// end kills the holder of a byte after a grace, and waits until it is gone.
func end(ref driver.Ref, offset int64, graceMillis int) error {
	pid, held, err := holder(ref, offset)
	if !held {
		return err
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err == nil {
		defer unix.Close(pidfd)
	}
	// Still holding the lock proves that the PID was not reused meanwhile.
	if again, held, err := holder(ref, offset); !held || again != pid {
		return err
	}
	if err != nil {
		return fmt.Errorf("cannot reach the process of %s; stop it from where it was started: %w", ref.Instance, err)
	}
	if !awaitExit(pidfd, graceMillis) {
		if err := unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("stop %s: %w", ref.Instance, err)
		}
		awaitExit(pidfd, forever)
	}
	return nil
}

const forever = -1

func awaitExit(pidfd, millis int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, millis)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}
