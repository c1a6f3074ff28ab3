package command

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/internal/driver"
)

// StopGrace is how long a command in a box may take over SIGTERM or SIGHUP.
const StopGrace = 10 * time.Second

type signalState struct {
	cancel    context.CancelFunc
	forwarded chan os.Signal
	attached  atomic.Bool  // a command in a box is getting our signals
	last      atomic.Int32 // the latest that it got
}

// CatchSignals keeps a signal from ending the program halfway. From now on a
// signal cancels Ctx, or goes to the command that Attach is running.
func (f *Frame) CatchSignals() {
	s := &f.signals
	if s.cancel != nil {
		return
	}
	f.Ctx, s.cancel = context.WithCancel(f.Ctx)
	s.forwarded = make(chan os.Signal, 8)
	caught := make(chan os.Signal, 8)
	// SIGPIPE would end us at a status line, with a box not yet removed.
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE)
	// Under nohup, a hangup stays ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(caught, syscall.SIGHUP)
	}
	go func() {
		for received := range caught {
			s.handle(received.(syscall.Signal))
		}
	}()
}

func (s *signalState) handle(received syscall.Signal) {
	switch {
	case received == syscall.SIGPIPE:
		return
	case !s.attached.Load():
		s.cancel()
		return
	case received == syscall.SIGTERM || received == syscall.SIGHUP:
		time.AfterFunc(StopGrace, s.cancel)
	}
	s.last.Store(int32(received))
	select {
	case s.forwarded <- received:
	default:
	}
}

// Attach gives our streams and signals to a command in a box, and returns its status.
func (f *Frame) Attach(run func(driver.Streams) (int, error)) (int, error) {
	f.CatchSignals()
	f.signals.attached.Store(true)
	defer f.signals.attached.Store(false)
	if err := f.Ctx.Err(); err != nil {
		return 0, err
	}
	return run(driver.Streams{In: f.In, Out: f.Out, Err: f.Err, Signals: f.signals.forwarded})
}

// LastSignal is the latest that went to an attached command.
func (f *Frame) LastSignal() syscall.Signal { return syscall.Signal(f.signals.last.Load()) }
