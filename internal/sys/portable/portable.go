// Package portable holds the system calls that Linux and macOS spell
// differently. Every descriptor that it returns closes on exec.
package portable

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// OpenBeneath opens a path below a folder, and gives ELOOP for a link anywhere in it.
func OpenBeneath(dir int, path string, flags int) (int, error) {
	for {
		if fd, err := openBeneath(dir, path, flags|unix.O_CLOEXEC); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// Mode is a file's type and permissions.
func Mode(stat *unix.Stat_t) uint32 { return uint32(stat.Mode) } //nolint:unconvert // 16 bits on macOS

// Device numbers a file's filesystem.
func Device(stat *unix.Stat_t) uint64 { return uint64(stat.Dev) } //nolint:unconvert // 32 bits on macOS

// WithFD calls use with the descriptor of a file or socket, unless that is
// closed. Unlike File.Fd, it does not switch the file to blocking mode.
func WithFD(file syscall.Conn, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = use(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

// WhenReadable is WithFD for a read that does not block. While read gives
// EAGAIN, it waits for input and calls read again.
func WhenReadable(file syscall.Conn, read func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	waitErr := raw.Read(func(fd uintptr) bool {
		err = read(int(fd))
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return waitErr
	}
	return err
}
