package process

import (
	"context"
	"io"
)

// A Foreground is all of a foreground Process but Resize and Signal, which each driver adds.
type Foreground struct {
	ended  chan struct{}
	status int
	err    error
}

// NewForeground returns one that runs until End is called.
func NewForeground() *Foreground { return &Foreground{ended: make(chan struct{})} }

// End records the result, once the command's output has been delivered.
func (f *Foreground) End(status int, err error) {
	f.status, f.err = status, err
	close(f.ended)
}

func (f *Foreground) HasEnded() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

func (f *Foreground) Wait(ctx context.Context) (int, error) {
	select {
	case <-f.ended:
		return f.status, f.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (f *Foreground) State(context.Context) (State, error) {
	if !f.HasEnded() {
		return State{Running: true}, nil
	}
	return State{Exit: &f.status}, f.err
}

func (*Foreground) Attach(context.Context, Streams) error { return ErrForeground }

func (*Foreground) Log(context.Context, io.Writer, bool) error { return ErrForeground }

func (*Foreground) Send(context.Context, string) error { return ErrForeground }

func (*Foreground) Screen(context.Context) (Screen, error) { return Screen{}, ErrForeground }

func (f *Foreground) Watch(ctx context.Context, changed func(State) bool) error {
	if !f.HasEnded() && !changed(State{Running: true}) {
		return nil
	}
	status, err := f.Wait(ctx)
	if err == nil {
		changed(State{Exit: &status})
	}
	return err
}
