package remote

import (
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// A detached command has its log and status at the far end.
type detached struct {
	box  box
	name string
}

func (d *Driver) Process(ref driver.Ref, name string) driver.Process {
	return detached{box{d, ref}, name}
}

// markPath is an empty file here. It spares a listing the round trip for a box without such a command.
func (d detached) markPath() string { return filepath.Join(d.box.ref.Dir, d.name+".started") }

func (b box) startDetached(command driver.Command) (driver.Process, error) {
	if _, err := b.ask(request{Op: opStart, Command: command.Encode()}); err != nil {
		return nil, err
	}
	d := detached{b, command.Name}
	return d, os.WriteFile(d.markPath(), nil, state.FileMode)
}

func (d detached) begin(ctx context.Context, r request) (*call, error) {
	if !filetree.Exists(d.markPath()) {
		return nil, driver.ErrNotFound
	}
	r.Command.Name = d.name
	return d.box.driver.begin(ctx, d.box.ref, r)
}

func (d detached) ask(ctx context.Context, r request, out io.Writer) (reply, error) {
	c, err := d.begin(ctx, r)
	if err != nil {
		return reply{}, err
	}
	defer c.abandon()
	return c.await(ctx, out)
}

func (d detached) Attach(ctx context.Context, streams driver.Streams) error {
	id := rand.Uint64()
	user := session.Connect(d, streams)
	c, err := d.begin(ctx, request{Op: opAttach, Run: id})
	if err != nil {
		return err
	}
	defer c.abandon()
	c.connection.commands.Add(1)
	defer c.connection.commands.Add(-1)
	ctx, screen, release := user.Start(ctx, c.Stream)
	defer release()
	_, err = c.await(ctx, screen)
	if ctx.Err() != nil {
		go func() { _, _ = d.box.ask(request{Op: opLeave, Run: id}) }()
	}
	return err
}

func (d detached) Resize(size driver.Size) error {
	_, err := d.ask(context.Background(), request{Op: opResize, Size: size}, nil)
	return err
}

func (d detached) Signal(signal syscall.Signal) error {
	_, err := d.ask(context.Background(), request{Op: opSignal, Signal: unix.SignalName(signal)}, nil)
	return err
}

func (d detached) Wait(ctx context.Context) (int, error) {
	answer, err := d.ask(ctx, request{Op: opWait}, nil)
	return answer.Status, err
}

func (d detached) State(ctx context.Context) (driver.State, error) {
	answer, err := d.ask(ctx, request{Op: opState}, nil)
	if err != nil {
		return driver.State{}, err
	}
	return cleaned(answer.State), nil
}

// cleaned trusts the far end no more than its box.
func cleaned(current driver.State) driver.State {
	current.Activity = current.Activity.Cleaned()
	return current
}

func (d detached) Log(ctx context.Context, w io.Writer, follow bool) error {
	_, err := d.ask(ctx, request{Op: opLog, Follow: follow}, w)
	return err
}

func (d detached) Watch(ctx context.Context, changed func(driver.State) bool) error {
	c, err := d.begin(ctx, request{Op: opWatch})
	if err != nil {
		return err
	}
	defer c.abandon()
	for {
		answer, err := c.await(ctx, nil)
		if err != nil || !answer.More || !changed(cleaned(answer.State)) {
			return err
		}
	}
}

func (d detached) Send(ctx context.Context, text string) error {
	if err := process.CheckMessage(text); err != nil {
		return err
	}
	_, err := d.ask(ctx, request{Op: opSend, Message: wire.Text(text)}, nil)
	return err
}

func (d detached) Screen(ctx context.Context) (driver.Screen, error) {
	answer, err := d.ask(ctx, request{Op: opScreen}, nil)
	return answer.Screen.Cleaned(), err
}
