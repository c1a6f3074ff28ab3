//go:build linux

package guest

import (
	"io"
	"os"
	"syscall"

	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/wire"
)

// A foreground is a client's handle on a command that has the client's streams.
type foreground struct {
	*process.Foreground
	client Client
	conn   *wire.Conn

	forBox  []*os.File // the request's files
	boxEnds []*os.File // those of them that we made
	outputs map[*os.File]*process.Output
	master  *os.File        // of the command's terminal, or nil
	user    *terminal.Relay // nil unless a stream is the user's terminal
}

func (c Client) startForeground(command process.Command, streams process.Streams) (process.Process, error) {
	f := &foreground{Foreground: process.NewForeground(), client: c, outputs: map[*os.File]*process.Output{}}
	r := commandRequest(opRun, command)
	err := f.connect(&r, streams)
	if err == nil {
		f.conn, err = c.send(r, f.forBox...)
	}
	wire.CloseAll(f.boxEnds)
	if err != nil {
		f.finishOutputs(true)
		f.user.Release()
		return nil, err
	}
	if f.user != nil {
		f.user.Start(f.master, f)
	}
	go f.follow(streams.Err)
	return f, nil
}

// follow takes init's replies until the command has ended.
func (f *foreground) follow(stderr io.Writer) {
	answer, _, err := receiveReply(f.conn)
	for err == nil && answer.Suspended {
		if f.user != nil {
			f.user.Suspend()
			_ = f.Resize(f.user.Size())
		}
		_ = f.Signal(syscall.SIGCONT)
		answer, _, err = receiveReply(f.conn)
	}
	f.conn.Close()
	// After a hang-up or a kill the terminal closes, or a shell that the command started would wait there for ever.
	f.finishOutputs(answer.Status == 128+int(syscall.SIGHUP) || answer.Status == process.Killed)
	f.user.Release()
	if answer.Notes != "" && stderr != nil {
		_, _ = io.WriteString(stderr, answer.Notes)
	}
	f.End(answer.Status, err)
}

// finishOutputs delivers the last output. It leaves to init those outputs that a
// job still holds, since that job would die at its next write.
func (f *foreground) finishOutputs(hangUp bool) {
	var inUse []*os.File
	for from, output := range f.outputs {
		defer from.Close()
		isComplete := output.Finish()
		if !isComplete && (from != f.master || !hangUp) {
			inUse = append(inUse, from)
		}
	}
	if len(inUse) > 0 {
		_, _ = f.client.call(request{Op: opDiscard}, inUse...)
	}
}

func (f *foreground) Signal(signal syscall.Signal) error {
	if wire.Send(f.conn, request{Op: opSignal, Signal: signal}) != nil {
		return process.ErrEnded
	}
	return nil
}

func (f *foreground) Resize(size terminal.Size) error {
	switch {
	case f.HasEnded():
		return process.ErrEnded
	case f.master == nil:
		return process.ErrNoTerminal
	}
	return terminal.Resize(f.master, size)
}
