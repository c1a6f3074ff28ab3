//go:build linux

package guest

import (
	"os"
	"syscall"

	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/wire"
)

// startDetached takes over the files of a session, and serves it in the background.
func (s *server) startDetached(r request, files []*os.File) error {
	command, err := s.startForSession(r)
	if err != nil {
		wire.CloseAll(files)
		return err
	}
	s.delivering.Add(1)
	go func() {
		defer s.delivering.Add(-1)
		session.Serve(files, command)
	}()
	return nil
}

func (s *server) startForSession(r request) (command session.Command, err error) {
	ours, theirs, err := s.openOutput(r.Command)
	if err != nil {
		return command, err
	}
	defer theirs.Close()
	command.Output = ours
	r.Streams = [3]int{noFile, 0, 0}
	if r.Command.Terminal != nil {
		r.Streams[0], r.Terminal = 0, 0
		command.Keys = ours
		command.Resize = func(size terminal.Size) error { return terminal.Resize(ours, size) }
	}
	started, err := s.start(r, []*os.File{theirs})
	if err == nil && started.child.ExecError() != nil {
		_, _, err = started.wait(func() {})
	}
	if err != nil {
		_ = ours.Close()
		return command, err
	}
	command.Signal = started.signal
	command.Wait = func() (int, string) {
		// There is no shell to resume the command after a Ctrl-Z.
		status, notes, _ := started.wait(func() { _ = started.signal(syscall.SIGCONT) })
		return status, notes
	}
	return command, nil
}

// openOutput returns the two ends of a detached command's terminal, or else of a
// pipe. Given the log itself, `echo >/dev/stdout` would be refused, or empty the log.
func (s *server) openOutput(command process.Encoded) (ours, theirs *os.File, err error) {
	if command.Terminal == nil {
		ours, theirs, err = os.Pipe()
		return ours, openToAll(theirs), err
	}
	ends, err := s.openTerminal(command.User)
	if err != nil {
		return nil, nil, err
	}
	_ = terminal.Resize(ends[0], *command.Terminal)
	ours, err = terminal.Pollable(ends[0])
	if err != nil {
		_ = ends[1].Close()
	}
	return ours, ends[1], err
}
