package wire

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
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
	var accepted int
	err := portable.WhenReadable(listener, func(fd int) (err error) {
		accepted, _, err = portable.Accept(fd)
		return err
	})
	if err != nil {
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

func socketAt(path, verb string, use func(fd int, address unix.Sockaddr) error) (int, error) {
	fd, err := portable.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return -1, err
	}
	if err := portable.AtSocket(path, func(address unix.Sockaddr) error { return use(fd, address) }); err != nil {
		_ = unix.Close(fd)
		return -1, &fs.PathError{Op: verb, Path: path, Err: err}
	}
	return fd, nil
}

// Serve calls serve, in a goroutine, for each connection to a socket from Listen.
// It closes the connection afterwards, and returns once the listener is closed.
func Serve(listener *os.File, serve func(*Conn)) {
	for {
		conn, err := Accept(listener)
		if _, isErrno := errors.AsType[unix.Errno](err); isErrno {
			time.Sleep(10 * time.Millisecond) // out of descriptors, most likely, until some work ends
			continue
		}
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}

// ListenStream is Listen for a server that speaks its own protocol.
func ListenStream(path string) (net.Listener, error) {
	file, err := Listen(path)
	if err != nil {
		return nil, err
	}
	return AsListener(file)
}

// DialStream is Dial for a client that speaks its own protocol.
func DialStream(path string) (net.Conn, error) {
	conn, err := Dial(path)
	if err != nil {
		return nil, err
	}
	return AsStream(conn.file)
}

// AsListener takes over the file of a listening socket.
func AsListener(socket *os.File) (net.Listener, error) {
	defer socket.Close()
	return net.FileListener(socket)
}

// AsStream takes over the file of a connected socket.
func AsStream(socket *os.File) (net.Conn, error) {
	defer socket.Close()
	return net.FileConn(socket)
}
