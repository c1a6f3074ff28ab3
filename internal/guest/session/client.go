package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/wire"
)

// A request asks a session for one thing, and is answered with a process.Failure.
// If it has neither field it asks to attach, and comes with a pipe for keys and
// one for output. Then the answer comes when the client is detached.
type request struct {
	Resize  *terminal.Size `json:",omitempty"`
	Message *string        `json:",omitempty"`
	Signal  syscall.Signal `json:",omitempty"`
}

func (d Detached) send(r request, files ...*os.File) (*wire.Conn, error) {
	conn, err := wire.Dial(d.socketPath())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, process.ErrNotFound
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, process.ErrEnded
	case err != nil:
		return nil, err
	}
	if err := wire.Send(conn, r, files...); err != nil {
		conn.Close()
		return nil, process.ErrEnded
	}
	return conn, nil
}

func (d Detached) call(r request) error {
	conn, err := d.send(r)
	if err != nil {
		return err
	}
	defer conn.Close()
	failure, _, err := wire.Receive[process.Failure](conn)
	if err != nil {
		return process.ErrEnded
	}
	return failure.Err()
}

func (d Detached) Resize(size terminal.Size) error { return d.call(request{Resize: &size}) }

func (d Detached) Signal(signal syscall.Signal) error { return d.call(request{Signal: signal}) }

func (d Detached) Attach(ctx context.Context, streams process.Streams) error {
	theirKeys, keys, err := os.Pipe()
	if err != nil {
		return err
	}
	defer keys.Close()
	defer theirKeys.Close()
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	conn, err := d.send(request{}, theirKeys, theirOutput)
	_ = theirOutput.Close()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, screen, release := Connect(ctx, d, streams, keys)
	defer release()
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	_, err = io.Copy(struct{ io.Writer }{screen}, output)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	// No answer comes if the box has ended, and the command with it.
	failure, _, _ := wire.Receive[process.Failure](conn)
	return failure.Err()
}

func (d Detached) Send(ctx context.Context, text string) error {
	return d.call(request{Message: &text})
}

func (d Detached) Screen(context.Context) (process.Screen, error) { return process.Screen{}, nil }
