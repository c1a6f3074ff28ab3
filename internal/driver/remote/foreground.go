package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/termfilter"
)

func (b box) Start(command driver.Command, streams driver.Streams) (driver.Process, error) {
	if !isKnown(b.ref) {
		return nil, driver.ErrGone
	}
	if command.Name != "" {
		return b.startDetached(command)
	}
	// The command sees the mounts as they are here when it starts.
	if err := b.syncMounts(true); err != nil {
		return nil, err
	}
	user := terminal.Interactive(streams.In, streams.Out)
	if user != nil {
		size := user.Size()
		command.Terminal = &size
	}
	f := &foreground{Foreground: process.NewForeground(), box: b, id: rand.Uint64(), started: make(chan struct{})}
	c, err := b.driver.begin(context.Background(), b.ref, request{Op: opRun, Command: command.Encode(), Run: f.id, Merged: streams.AreMerged()})
	if err != nil {
		return nil, err
	}
	// Here, whatever the far end does: it is no more trusted with the terminal than its box.
	out, errs := termfilter.IfTerminal(streams.Out, nil), termfilter.IfTerminal(streams.Err, nil)
	if user != nil {
		out = user.Screen
		user.Start(c.Stream, f)
	} else {
		go func() {
			if streams.In != nil {
				_, _ = io.Copy(c.Stream, streams.In)
			}
			_ = c.Close()
		}()
	}
	go func() {
		status, err := f.follow(c, out, errs)
		user.Release()
		if err == nil {
			err = f.fetchWork(status)
		}
		f.End(status, err)
	}()
	return f, nil
}

// A foreground is a command at the far end that has our streams.
type foreground struct {
	*process.Foreground
	box     box
	id      uint64
	started chan struct{} // closed once the agent knows the id
}

// follow takes the agent's two replies: that the command has started, and how it ended.
func (f *foreground) follow(c *call, out, errs io.Writer) (int, error) {
	defer c.Close()
	c.connection.commands.Add(1)
	defer c.connection.commands.Add(-1)
	broken := sync.OnceFunc(func() { go func() { _ = f.Signal(syscall.SIGPIPE) }() })
	out, errs = output{out, broken}, output{errs, broken}
	_, err := c.reply(out, errs)
	close(f.started)
	if err != nil {
		return 0, err
	}
	answer, err := c.reply(out, errs)
	return answer.Status, err
}

// fetchWork has the command's changes here by the time that Wait returns.
func (f *foreground) fetchWork(status int) error {
	if err := f.box.syncMounts(false); err != nil {
		return fmt.Errorf("the command ended with status %d, and its work has yet to come back: %w", status, err)
	}
	return nil
}

func (f *foreground) Signal(signal syscall.Signal) error {
	<-f.started
	_, err := f.box.ask(request{Op: opSignal, Run: f.id, Signal: unix.SignalName(signal)})
	return err
}

func (f *foreground) Resize(size driver.Size) error {
	<-f.started
	_, err := f.box.ask(request{Op: opResize, Run: f.id, Size: size})
	return err
}

// An output tells the command when nobody reads it any more.
type output struct {
	to     io.Writer
	broken func()
}

func (o output) Write(p []byte) (int, error) {
	if o.to != nil {
		if _, err := o.to.Write(p); errors.Is(err, syscall.EPIPE) {
			o.broken()
		}
	}
	return len(p), nil
}
