//go:build linux

package guest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/wire"
)

// A Client talks to the init of a running box.
type Client struct {
	Dir string // the box's folder
}

// send opens a connection with its request.
func (c Client) send(r request, files ...*os.File) (*wire.Conn, error) {
	conn, err := wire.Dial(filepath.Join(c.Dir, socketName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, process.ErrGone
	} else if err != nil {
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
	case answer.Error != "" && answer.Status != 0:
		err = &process.StartError{Status: answer.Status, Message: answer.Error}
	case answer.Error != "":
		err = errors.New(answer.Error)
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

// Run implements driver.Box.
func (c Client) Run(ctx context.Context, command process.Command, streams process.Streams) (int, error) {
	r := commandRequest(opRun, command)
	links, err := c.connect(&r, streams)
	var notes string
	defer func() {
		links.finish()
		if notes != "" && streams.Err != nil {
			_, _ = io.WriteString(streams.Err, notes)
		}
	}()
	if err != nil {
		return 0, err
	}
	conn, err := c.send(r, links.forBox...)
	links.closeBoxEnds()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	signal := func(s os.Signal) {
		if number, ok := s.(syscall.Signal); ok {
			_ = wire.Send(conn, request{Op: opSignal, Signal: int(number)})
		}
	}
	defer context.AfterFunc(ctx, func() { signal(syscall.SIGKILL) })()
	go links.forwardSignals(streams.Signals, signal)
	for {
		answer, _, err := receiveReply(conn)
		if err != nil || !answer.Suspended {
			links.cutOff = answer.Status == 128+int(syscall.SIGHUP) || answer.Status == 128+int(syscall.SIGKILL)
			notes = answer.Notes
			return answer.Status, err
		}
		links.terminal.suspend()
		signal(syscall.SIGCONT)
	}
}

// Start implements driver.Box.
func (c Client) Start(command process.Command, log *os.File) error {
	r := commandRequest(opStart, command)
	r.Streams = [3]int{noFile, 0, 0}
	_, err := c.call(r, log)
	return err
}

// IsDetached implements driver.Lingering.
func (c Client) IsDetached() bool {
	_, err := c.call(request{Op: opDetached})
	return err == nil
}

// Archive implements driver.Box.
func (c Client) Archive(path string, tar io.Writer) error {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	return c.transfer(request{Op: opArchive, Path: wire.Text(path)}, ours, theirs, tar, ours)
}

// Extract implements driver.Box.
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
