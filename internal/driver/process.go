package driver

import (
	"context"
	"syscall"

	"paddock/internal/guest/activity"
	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/guest/terminal"
)

// Both a box's init and its clients need these, so package process defines them.
type (
	// A Command is one program to start.
	Command = process.Command
	// Streams connect a command to its caller.
	Streams = process.Streams
	// A Process is a command that was started.
	Process = process.Process
	// A State is how a command stands.
	State = process.State
	// A StartError is a command that never ran.
	StartError = process.StartError
	// A Size is that of a terminal.
	Size = terminal.Size
	// A Screen is what a terminal shows.
	Screen = process.Screen
	// An Activity is a box's word on what its command is doing.
	Activity = activity.Activity
	// A Phase is where an agent is in its turn.
	Phase = activity.Phase
	// Signs say how to read an agent's Activity.
	Signs = activity.Signs
	// Patterns match one kind of sign.
	Patterns = activity.Patterns
)

// The phases of an Activity.
const (
	Working = activity.Working
	Waiting = activity.Waiting
	Done    = activity.Done
)

// DetachKey names the key that ends an Attach and leaves the command running.
const DetachKey = terminal.DetachKey

// MaxMessage is the most bytes that Process.Send takes.
const MaxMessage = process.MaxMessage

// The reasons for which a box or a Process refuses a request.
var (
	ErrGone       = process.ErrGone
	ErrOutdated   = process.ErrOutdated
	ErrNotFound   = process.ErrNotFound
	ErrEnded      = process.ErrEnded
	ErrNoStatus   = process.ErrNoStatus
	ErrNoTerminal = process.ErrNoTerminal
	ErrForeground = process.ErrForeground
)

// Run runs a command to its end, and returns its status. Cancelling ctx kills it.
func Run(ctx context.Context, box Box, command Command, streams Streams) (int, error) {
	started, err := box.Start(command, streams)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = started.Signal(syscall.SIGKILL) })()
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		for {
			select {
			case <-ended:
				return
			case signal := <-streams.Signals:
				if number, ok := signal.(syscall.Signal); ok {
					_ = started.Signal(number)
				}
			}
		}
	}()
	return started.Wait(context.WithoutCancel(ctx))
}

// Detached locates a detached command of a box on this machine.
func (r Ref) Detached(name string) session.Detached {
	return session.Detached{Name: name, Dir: r.Dir, LogDir: r.LogDir}
}
