package wire

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Listen creates a listening socket at path, which may be of any length.
func Listen(path string) (*os.File, error) {
	fd, err := socketAt(path, "listen on", func(fd int, address unix.Sockaddr) error {
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
			return err
		}
		return unix.SetNonblock(fd, true)
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Accept waits for a connection to a socket from Listen.
func Accept(listener *os.File) (*Conn, error) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	var accepted int
	var acceptErr error
	err = raw.Read(func(fd uintptr) bool {
		accepted, _, acceptErr = unix.Accept4(int(fd), unix.SOCK_CLOEXEC)
		return !errors.Is(acceptErr, unix.EAGAIN)
	})
	if err = errors.Join(err, acceptErr); err != nil {
		return nil, err
	}
	return FromFD(accepted), nil
}

// Dial connects to the socket at path, which may be of any length.
func Dial(path string) (*Conn, error) {
	fd, err := socketAt(path, "connect to", unix.Connect)
	if err != nil {
		return nil, err
	}
	return FromFD(fd), nil
}

// socketAt names the socket through its open folder, because a socket address
// holds only 107 bytes.
func socketAt(path, verb string, use func(fd int, address unix.Sockaddr) error) (int, error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: verb, Path: path, Err: err}
	}
	defer unix.Close(dir)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err := use(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))}); err != nil {
		_ = unix.Close(fd)
		return -1, &fs.PathError{Op: verb, Path: path, Err: err}
	}
	return fd, nil
}
