package term

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// StopGrace is how long a command may take over SIGTERM or SIGHUP.
const StopGrace = 10 * time.Second

// A Session catches signals, so that we are never ended halfway. They cancel
// its context, unless a command is running: then they are that command's.
type Session struct {
	Context   context.Context
	cancel    context.CancelFunc
	forwarded chan os.Signal
	running   atomic.Bool
	last      atomic.Int32
}

// NewSession starts to catch signals.
func NewSession(parent context.Context) *Session {
	s := &Session{forwarded: make(chan os.Signal, 8)}
	s.Context, s.cancel = context.WithCancel(parent)
	caught := make(chan os.Signal, 8)
	// SIGPIPE would end us at a status line, with a box not yet removed.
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

func (s *Session) handle(received syscall.Signal) {
	switch {
	case received == syscall.SIGPIPE:
		return
	case !s.running.Load():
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

// Run gives a command the signals that arrive while it runs, and returns its status.
func (s *Session) Run(command func(signals <-chan os.Signal) (int, error)) (int, error) {
	s.running.Store(true)
	defer s.running.Store(false)
	if err := s.Context.Err(); err != nil {
		return 0, err
	}
	return command(s.forwarded)
}

// LastSignal is the latest that went to a command.
func (s *Session) LastSignal() syscall.Signal { return syscall.Signal(s.last.Load()) }
