package session

import (
	"context"
	"errors"
	"io"

	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
)

// A Connection is the user's end of an Attach.
type Connection struct {
	streams process.Streams
	user    *terminal.Relay // nil unless the streams are a terminal
	// takesKeys is false for a command without a terminal, whose lines need the translation of the user's.
	takesKeys bool
}

// Connect gives the command the size of the user's terminal, if there is one. It comes
// before the request to attach, so that the first screen has that size.
func Connect(command process.Process, streams process.Streams) Connection {
	c := Connection{streams: streams, user: terminal.Interactive(streams.In, streams.Out)}
	if c.user != nil {
		c.takesKeys = !errors.Is(command.Resize(c.user.Size()), process.ErrNoTerminal)
	}
	return c
}

// Start copies the input to keys. It returns the writer for the output, and a context
// that also ends at the detach key or a hang-up. A terminal is in raw mode until release.
func (c Connection) Start(ctx context.Context, keys io.Writer) (_ context.Context, screen io.Writer, release func()) {
	ctx, detach := context.WithCancel(ctx)
	switch {
	case c.user == nil:
		terminal.Feed(keys, c.streams.In)
		return ctx, terminal.Screen(c.streams.Out), detach
	case !c.takesKeys:
		return ctx, c.user.Screen, detach
	}
	attached := c.user.Attach(keys, detach)
	return ctx, attached, func() {
		attached.Release()
		detach()
	}
}
