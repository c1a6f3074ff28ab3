// Package portable holds the system calls that Linux and macOS spell
// differently. Every descriptor that it returns closes on exec.
package portable

import (
	"errors"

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
