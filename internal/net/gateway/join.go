package gateway

import (
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// Join copies between two connections until both directions have ended, then
// closes them. Either side may go on sending after the other has finished.
func Join(a, b net.Conn) {
	join(a, b, func() error { return copyConn(b, a, nil) }, func() error { return copyConn(a, b, nil) })
}

// errReceiverGone ends one direction only: what the receiver sent last may still be unread.
var errReceiverGone = errors.New("the receiver has closed the connection")

func join(a, b net.Conn, aToB, bToA func() error) {
	run := func(move func() error, to net.Conn) {
		err := move()
		half, canHalfClose := to.(interface{ CloseWrite() error })
		switch {
		case errors.Is(err, errReceiverGone):
		case err == nil && canHalfClose:
			_ = half.CloseWrite()
		case err == nil:
			_ = to.Close()
		default:
			// A broken stream must not look like a complete one.
			abort(a)
			abort(b)
		}
	}
	var other sync.WaitGroup
	other.Go(func() { run(aToB, b) })
	run(bToA, a)
	other.Wait()
	_ = a.Close()
	_ = b.Close()
}

// abort closes a connection with a reset.
func abort(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}

// copyConn copies until from ends, adding the bytes to count if there is one.
// Between sockets the bytes stay in the kernel. Unlike io.Copy it holds a pipe
// only while data moves: idle connections would use up the user's pipe memory.
func copyConn(to, from net.Conn, count *atomic.Int64) error {
	if count == nil {
		count = new(atomic.Int64)
	}
	source, sink := rawSocket(from), rawSocket(to)
	if source == nil || sink == nil || runtime.GOOS != "linux" {
		_, err := io.Copy(countedWriter{to, count}, from)
		return err
	}
	for {
		p, size, err := fill(source)
		if size == 0 {
			return err
		}
		if !p.empty(sink, size) {
			p.close()
			return errReceiverGone
		}
		p.release()
		count.Add(int64(size))
	}
}

func rawSocket(conn net.Conn) syscall.RawConn {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			return raw
		}
	}
	return nil
}

type countedWriter struct {
	to    io.Writer
	count *atomic.Int64
}

func (w countedWriter) Write(data []byte) (int, error) {
	size, err := w.to.Write(data)
	w.count.Add(int64(size))
	if err != nil {
		err = errReceiverGone
	}
	return size, err
}

const (
	pipeBytes     = 512 << 10
	maxSparePipes = 4
)

type pipe [2]int

var sparePipes = make(chan pipe, maxSparePipes)

func takePipe() (pipe, error) {
	select {
	case p := <-sparePipes:
		return p, nil
	default:
		return portable.Pipe(pipeBytes)
	}
}

// release takes back an empty pipe.
func (p pipe) release() {
	select {
	case sparePipes <- p:
	default:
		p.close()
	}
}

func (p pipe) close() {
	_ = unix.Close(p[0])
	_ = unix.Close(p[1])
}

// fill waits for data and returns a pipe that holds it, or size 0 at the end.
func fill(source syscall.RawConn) (p pipe, size int, err error) {
	waitErr := source.Read(func(fd uintptr) bool {
		if p, err = takePipe(); err != nil {
			return true
		}
		if size, err = splice(int(fd), p[1], pipeBytes); size == 0 {
			p.release()
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		err = waitErr
	}
	return p, size, err
}

func (p pipe) empty(sink syscall.RawConn, size int) bool {
	_ = sink.Write(func(fd uintptr) bool {
		for size > 0 {
			moved, err := splice(p[0], int(fd), size)
			if size -= moved; moved == 0 {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
		return true
	})
	return size == 0
}

func splice(from, to, size int) (int, error) {
	for {
		moved, err := portable.Splice(from, to, size)
		if !errors.Is(err, unix.EINTR) {
			return max(moved, 0), err
		}
	}
}
