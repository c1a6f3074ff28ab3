package faketarget

import (
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest/session"
	"paddock/internal/sys/capped"
)

// A Session is a real session in this process, whose command the test plays. That
// runs until Exit, a signal, or the end of its box.
type Session struct {
	Process driver.Process
	// Typed has all that was typed on its terminal, which echoes nothing.
	Typed *capped.Tail

	output *os.File
	end    func(session.End) // returns once the session has
}

// StartSession starts a detached command with no box. The folder of ref must exist.
func StartSession(ref driver.Ref, command driver.Command) (*Session, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s := &Session{Typed: &capped.Tail{Limit: 4 * driver.MaxMessage}, output: theirs}
	ends, served := make(chan session.End, 1), make(chan struct{})
	var once sync.Once
	stop := func(end session.End) {
		once.Do(func() {
			_ = theirs.Close()
			ends <- end
		})
	}
	s.end = func(end session.End) {
		stop(end)
		<-served
	}
	played := session.Command{Output: ours, Signs: command.Signs, Wait: func() session.End { return <-ends }}
	played.Signal = func(signal syscall.Signal) error {
		stop(session.End{Status: 128 + int(signal)})
		return nil
	}
	if command.Terminal != nil {
		played.Keys, played.Size = s.Typed, *command.Terminal
		played.Resize = func(driver.Size) error { return nil }
	}
	s.Process, err = ref.Detached(command.Name).Start(command, func(files []*os.File) error {
		copies, err := duplicate(files) // Start closes its own
		if err != nil {
			return err
		}
		go func() {
			defer close(served)
			session.Serve(copies, played)
		}()
		return nil
	})
	if err != nil {
		_ = ours.Close()
		_ = theirs.Close()
		return nil, err
	}
	return s, nil
}

func duplicate(files []*os.File) (copies []*os.File, err error) {
	for _, file := range files {
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		copies = append(copies, os.NewFile(uintptr(fd), file.Name()))
	}
	return copies, nil
}

// Print is the command's output.
func (s *Session) Print(output string) { _, _ = io.WriteString(s.output, output) }

// Exit ends the command, unless that has happened, and waits for its session.
func (s *Session) Exit(status int) { s.end(session.End{Status: status}) }
