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
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

type operation string

const (
	opAttach operation = "attach" // files: a pipe for keys, and one for output; answered when the client is detached
	opWatch  operation = "watch"  // answered at once, and after each change to the status file
	opReady  operation = "ready"  // answered once the command can read a message
	opSend   operation = "send"
	opScreen operation = "screen"
	opResize operation = "resize"
	opSignal operation = "signal"
)

// A request asks a session for one thing. Closing the connection cancels it.
type request struct {
	Op      operation
	Size    terminal.Size  `json:",omitzero"`
	Signal  syscall.Signal `json:",omitempty"`
	Message wire.Text      `json:",omitempty"`
}

type reply struct {
	process.Failure
	Screen process.Screen `json:",omitzero"`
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

// call makes a request that has one reply.
func (d Detached) call(ctx context.Context, r request) (reply, error) {
	conn, err := d.send(r)
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	answer, _, err := wire.Receive[reply](conn)
	if err != nil {
		return reply{}, cmp.Or(ctx.Err(), process.ErrEnded)
	}
	return answer, answer.Err()
}

func (d Detached) Resize(size terminal.Size) error {
	_, err := d.call(context.Background(), request{Op: opResize, Size: size})
	return err
}

func (d Detached) Signal(signal syscall.Signal) error {
	_, err := d.call(context.Background(), request{Op: opSignal, Signal: signal})
	return err
}

func (d Detached) Send(ctx context.Context, text string) error {
	if err := process.CheckMessage(text); err != nil {
		return err
	}
	// The session gets no message while it waits, so it cannot type one that was given up.
	if _, err := d.call(ctx, request{Op: opReady}); err != nil {
		return err
	}
	_, err := d.call(ctx, request{Op: opSend, Message: wire.Text(text)})
	return err
}

func (d Detached) Screen(ctx context.Context) (process.Screen, error) {
	answer, err := d.call(ctx, request{Op: opScreen})
	if !errors.Is(err, process.ErrEnded) {
		return answer.Screen, err
	}
	// The session stops listening before it saves the last screen.
	if _, err := d.Wait(ctx); err != nil {
		return process.Screen{}, err
	}
	file, err := open(d.statusPath())
	if err != nil {
		return process.Screen{}, err
	}
	defer file.Close()
	if !readRecord(file).HasTerminal {
		return process.Screen{}, process.ErrNoTerminal
	}
	return readPart[process.Screen](file, screenAt, largestScreen), nil
}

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
	user := Connect(d, streams)
	conn, err := d.send(request{Op: opAttach}, theirKeys, theirOutput)
	_ = theirOutput.Close()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, screen, release := user.Start(ctx, portable.Quicken(keys))
	defer release()
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	_, err = io.Copy(struct{ io.Writer }{screen}, portable.Quicken(output))
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	// No answer comes if the box has ended, and the command with it.
	failure, _, _ := wire.Receive[process.Failure](conn)
	return failure.Err()
}
