package dabs

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/internal/box"
	"paddock/internal/driver"
)

// stopGrace is how long a command may take over SIGTERM or SIGHUP.
const stopGrace = 10 * time.Second

var errStoppedUnderCommand = errors.New("the box was stopped while the command ran")

// A session catches signals, so that dabs is never ended halfway. They cancel
// its context, unless a command is running: then they are that command's.
type session struct {
	ctx       context.Context
	cancel    context.CancelFunc
	forwarded chan os.Signal
	running   atomic.Bool
	last      atomic.Int32
}

func newSession(parent context.Context) *session {
	s := &session{forwarded: make(chan os.Signal, 8)}
	s.ctx, s.cancel = context.WithCancel(parent)
	caught := make(chan os.Signal, 8)
	// SIGPIPE would end us at a status line, with the box not yet removed.
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(caught, syscall.SIGHUP)
	}
	go func() {
		for received := range caught {
			s.handle(received.(syscall.Signal))
		}
	}()
	return s
}

func (s *session) handle(received syscall.Signal) {
	switch {
	case received == syscall.SIGPIPE:
		return
	case !s.running.Load():
		s.cancel()
		return
	case received == syscall.SIGTERM || received == syscall.SIGHUP:
		time.AfterFunc(stopGrace, s.cancel)
	}
	s.last.Store(int32(received))
	select {
	case s.forwarded <- received:
	default:
	}
}

// run runs a command on our own streams, and returns its status.
func (a *app) run(s *session, live box.Live, command driver.Command) (int, error) {
	s.running.Store(true)
	defer s.running.Store(false)
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	status, err := live.Run(s.ctx, command, driver.Streams{In: a.In, Out: a.Out, Err: a.Err, Signals: s.forwarded})
	if errors.Is(err, driver.ErrGone) {
		err = errStoppedUnderCommand
	}
	return status, err
}

// terminated reports whether status is a command giving way to a SIGTERM of ours.
func (s *session) terminated(status int) bool {
	return s.last.Load() == int32(syscall.SIGTERM) && (status == 128+int(syscall.SIGTERM) || status == statusKilled)
}
