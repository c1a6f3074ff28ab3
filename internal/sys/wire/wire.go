// Package wire carries typed messages and open files between Paddock's own
// processes, over a Unix socket.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

const (
	headerSize = 4
	maxMessage = 64 << 20
	maxFiles   = 253 // the kernel's limit for one message
)

// A Conn is one end of a stream socket. Any goroutine may send; one receives.
type Conn struct {
	file    *os.File
	sending sync.Mutex
}

// FromFD takes over a connected socket.
func FromFD(fd int) *Conn {
	_ = unix.SetNonblock(fd, true)
	return &Conn{file: os.NewFile(uintptr(fd), "socket")}
}

// Close ends the connection and wakes a blocked Receive.
func (c *Conn) Close() { _ = c.file.Close() }

// Send writes one message, with copies of the given files.
func Send[T any](c *Conn, message T, files ...*os.File) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	rights, err := rightsTo(files)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(files)
	raw, err := c.file.SyscallConn()
	if err != nil {
		return err
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	var sent int
	var sendErr error
	err = raw.Write(func(fd uintptr) bool {
		sent, sendErr = unix.SendmsgN(int(fd), frame, rights, nil, unix.MSG_NOSIGNAL)
		return !errors.Is(sendErr, unix.EAGAIN)
	})
	if err = errors.Join(err, sendErr); err == nil && sent < len(frame) {
		_, err = c.file.Write(frame[sent:])
	}
	return err
}

// Expect prepares package json for messages of a type, which takes longer than
// sending one. A process calls it while it has nothing else to do.
func Expect[T any]() {
	var message T
	_, _ = json.Marshal(message)
}

func rightsTo(files []*os.File) ([]byte, error) {
	if len(files) == 0 {
		return nil, nil
	}
	var fds []int
	for _, file := range files {
		if err := portable.WithFD(file, func(fd int) error { fds = append(fds, fd); return nil }); err != nil {
			return nil, err
		}
	}
	return unix.UnixRights(fds...), nil
}

// Receive reads one message and the files that came with it. It gives io.EOF
// when the other end is gone.
func Receive[T any](c *Conn) (message T, files []*os.File, err error) {
	size, files, err := c.receiveHeader()
	if err == nil && size > maxMessage {
		err = fmt.Errorf("a message of %d bytes is over the limit", size)
	}
	if err == nil {
		body := make([]byte, size)
		if _, err = io.ReadFull(c.file, body); err == nil {
			err = json.Unmarshal(body, &message)
		}
	}
	if err != nil {
		CloseAll(files)
		files = nil
	}
	if errors.Is(err, unix.ECONNRESET) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return message, files, err
}

func (c *Conn) receiveHeader() (size uint32, files []*os.File, err error) {
	var header [headerSize]byte
	control := make([]byte, unix.CmsgSpace(4*maxFiles))
	var got, controlSize int
	err = portable.WhenReadable(c.file, func(fd int) (err error) {
		got, controlSize, err = portable.ReceiveFiles(fd, header[:], control)
		return err
	})
	if err != nil {
		return 0, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	_, err = io.ReadFull(c.file, header[got:])
	return binary.BigEndian.Uint32(header[:]), files, err
}

func CloseAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
