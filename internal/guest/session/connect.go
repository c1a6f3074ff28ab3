package session

import (
	"context"
	"errors"
	"io"
	"syscall"

	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
)

// Connect is the user's end of an Attach. It copies the input to keys, and returns
// the writer for the output, and a context that also ends at a hang-up. A terminal
// gives the command its size, and is in raw mode until release.
func Connect(ctx context.Context, command process.Process, streams process.Streams, keys io.Writer) (
	_ context.Context, screen io.Writer, release func(),
) {
	ctx, detach := context.WithCancel(ctx)
	user := terminal.Interactive(streams.In, streams.Out)
	if user == nil {
		terminal.Feed(keys, streams.In)
		return ctx, terminal.Screen(streams.Out), detach
	}
	if errors.Is(command.Resize(user.Size()), process.ErrNoTerminal) {
		return ctx, user.Screen, detach // it takes no keys, and its lines need the terminal's own translation
	}
	user.Start(keys, detachOnSignal{command, detach})
	return ctx, user.Screen, func() {
		user.Release()
		detach()
	}
}

// detachOnSignal keeps the hang-up of one client's terminal from reaching the command.
type detachOnSignal struct {
	process.Process
	detach func()
}

func (d detachOnSignal) Signal(syscall.Signal) error {
	d.detach()
	return nil
}
