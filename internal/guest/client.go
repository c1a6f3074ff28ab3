//go:build linux

package guest

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/wire"
)

// A Client talks to the init of a running box. It is a driver.Box.
type Client struct {
	Dir    string // the box's folder
	LogDir string // see session.Detached
}

func (c Client) Start(command process.Command, streams process.Streams) (process.Process, error) {
	if command.Name == "" {
		return c.startForeground(command, streams)
	}
	return session.Detached{Name: command.Name, Dir: c.Dir, LogDir: c.LogDir}.Start(command, func(files []*os.File) error {
		_, err := c.call(commandRequest(opStart, command), files...)
		return err
	})
}

// send opens a connection with its request.
func (c Client) send(r request, files ...*os.File) (*wire.Conn, error) {
	conn, err := wire.Dial(filepath.Join(c.Dir, socketName))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Another version of the protocol has another socket.
		if alive, _ := Init.IsAlive(c.Dir); alive {
			return nil, process.ErrOutdated
		}
		return nil, process.ErrGone
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, process.ErrGone
	case err != nil:
		return nil, err
	}
	if err := wire.Send(conn, r, files...); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func receiveReply(conn *wire.Conn) (reply, []*os.File, error) {
	answer, files, err := wire.Receive[reply](conn)
	switch {
	case errors.Is(err, io.EOF):
		err = process.ErrGone
	case err == nil:
		err = answer.Err()
	}
	return answer, files, err
}

// call makes a request that has one reply.
func (c Client) call(r request, files ...*os.File) ([]*os.File, error) {
	conn, err := c.send(r, files...)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, files, err = receiveReply(conn)
	return files, err
}

func (c Client) IsDetached() bool {
	_, err := c.call(request{Op: opDetached})
	return err == nil || errors.Is(err, process.ErrOutdated)
}

func (c Client) Archive(path string, tar io.Writer) error {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	return c.transfer(request{Op: opArchive, Path: wire.Text(path)}, ours, theirs, tar, ours)
}

func (c Client) Extract(path string, tar io.Reader) error {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	return c.transfer(request{Op: opExtract, Path: wire.Text(path)}, ours, theirs, ours, tar)
}

// transfer copies through our end of a pipe while init works on its end.
func (c Client) transfer(r request, ours, theirs *os.File, to io.Writer, from io.Reader) error {
	defer ours.Close()
	conn, err := c.send(r, theirs)
	_ = theirs.Close()
	if err != nil {
		return err
	}
	defer conn.Close()
	_, copyErr := io.Copy(to, from)
	_ = ours.Close()
	_, _, err = receiveReply(conn)
	// A broken pipe only means that init stopped first, and its reply says why.
	if copyErr != nil && !errors.Is(copyErr, syscall.EPIPE) {
		return copyErr
	}
	return err
}

// Dial connects to a port on the box's loopback. Init only makes the socket, which then
// belongs to the box's network wherever it is used.
func (c Client) Dial(port uint16) (net.Conn, error) {
	return gateway.DialLoopback(port, c.Socket)
}

// Socket returns a new TCP socket of the box's network.
func (c Client) Socket(domain int) (*os.File, error) {
	files, err := c.call(request{Op: opSocket, Domain: domain})
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

// ShutDown is WindDown, after which init ends too.
func (c Client) ShutDown() error { return c.askToEnd(opShutDown, ShutdownGrace) }

// WindDown asks every process to end, and kills those that outlast the grace.
func (c Client) WindDown(grace time.Duration) error { return c.askToEnd(opWindDown, grace) }

func (c Client) askToEnd(op operation, grace time.Duration) error {
	conn, err := c.send(request{Op: op, Grace: grace})
	if errors.Is(err, process.ErrOutdated) {
		// This is what init gets at a shutdown, which needs no protocol.
		return Init.End(c.Dir, syscall.SIGTERM, ShutdownGrace+time.Second)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	// An init that is frozen never answers.
	defer time.AfterFunc(grace+time.Second, conn.Close).Stop()
	_, _, err = receiveReply(conn)
	if errors.Is(err, process.ErrGone) {
		return nil
	}
	return err
}
