package dabs

import (
	"context"
	"errors"
	"os"
	"syscall"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/front/term"
)

var errStoppedUnderCommand = errors.New("the box was stopped while the command ran")

type session struct {
	*term.Session
	ctx context.Context
}

func newSession(parent context.Context) *session {
	s := term.NewSession(parent)
	return &session{s, s.Context}
}

// run runs a command on our own streams, and returns its status.
func (a *app) run(s *session, live box.Live, command driver.Command) (int, error) {
	status, err := s.Run(func(signals <-chan os.Signal) (int, error) {
		return live.Run(s.ctx, command, driver.Streams{In: a.In, Out: a.Out, Err: a.Err, Signals: signals})
	})
	if errors.Is(err, driver.ErrGone) {
		err = errStoppedUnderCommand
	}
	return status, err
}

// terminated reports whether status is a command giving way to a SIGTERM of ours.
func (s *session) terminated(status int) bool {
	return s.LastSignal() == syscall.SIGTERM && (status == 128+int(syscall.SIGTERM) || status == statusKilled)
}
