//go:build linux

package guest

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/creack/pty"
	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"paddock/internal/guest/process"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/tarball"
	"paddock/internal/sys/wire"
)

// serve answers the request of one connection to init.
func (s *server) serve(conn *wire.Conn) {
	defer conn.Close()
	r, files, err := wire.Receive[request](conn)
	if err != nil {
		return
	}
	var result reply
	var handover []*os.File
	switch {
	case r.Op == opRun:
		s.delivering.Add(1)
		defer s.delivering.Add(-1)
		result = s.run(conn, r, files)
	case r.Op == opStart && len(files) == 1:
		result = s.runDetached(r, files[0])
	case r.Op == opWindDown:
		s.windDown(r.Grace)
	case r.Op == opShutDown:
		s.windDown(r.Grace)
		os.Exit(0) //nolint:gocritic // the box ends here, and all that is deferred with it
	case r.Op == opTerminal:
		handover, err = s.openTerminal(r.User)
	case r.Op == opDetached:
		s.detached.Wait()
	case r.Op == opSocket:
		handover, err = openSocket(r.Domain)
	case r.Op == opDiscard:
		for _, output := range files {
			go discard(output)
		}
	case (r.Op == opArchive || r.Op == opExtract) && len(files) == 1:
		err = s.copy(r, files[0])
		err = errors.Join(err, files[0].Close())
	default:
		wire.CloseAll(files)
		err = errors.New("this box does not know that request: remove it and boot a new one")
	}
	if err != nil {
		result.Error = err.Error()
	}
	_ = wire.Send(conn, result, handover...)
	wire.CloseAll(handover)
}

func (s *server) run(conn *wire.Conn, r request, files []*os.File) reply {
	started, err := s.start(r, files)
	wire.CloseAll(files)
	if err != nil {
		return failureReply(err)
	}
	go passOnSignals(conn, started)
	status, notes, err := started.wait(func() { _ = wire.Send(conn, reply{Suspended: true}) })
	if err != nil {
		return failureReply(err)
	}
	return reply{Status: status, Notes: notes}
}

func failureReply(err error) reply {
	result := reply{Error: err.Error()}
	var failure *process.StartError
	if errors.As(err, &failure) {
		result.Status = failure.Status
	}
	return result
}

// passOnSignals passes on the client's signals. A client that vanishes is a
// terminal that hangs up.
func passOnSignals(conn *wire.Conn, command *running) {
	for {
		r, files, err := wire.Receive[request](conn)
		wire.CloseAll(files)
		if err != nil {
			command.signal(syscall.SIGHUP)
			command.signal(syscall.SIGCONT)
			return
		}
		command.signal(syscall.Signal(r.Signal))
	}
}

// runDetached takes over a log, and leaves a command writing to it.
func (s *server) runDetached(r request, log *os.File) reply {
	output, err := s.pipeTo(log)
	if err != nil {
		return failureReply(err)
	}
	started, err := s.start(r, []*os.File{output})
	if err != nil {
		_ = output.Close()
		return failureReply(err)
	}
	go func() {
		defer output.Close()
		_, notes, _ := started.wait(func() {})
		_, _ = output.WriteString(notes)
	}()
	return reply{}
}

// pipeTo takes over a log, and returns a pipe that feeds it. Given the file
// itself, `echo >/dev/stdout` would be refused, or else empty the log.
func (s *server) pipeTo(log *os.File) (*os.File, error) {
	from, to, err := os.Pipe()
	if err != nil {
		_ = log.Close()
		return nil, err
	}
	s.delivering.Add(1)
	go func() {
		defer s.delivering.Add(-1)
		defer wire.CloseAll([]*os.File{from, log})
		_, _ = io.Copy(capped.NewLog(log), from)
	}()
	return openToAll(to), nil
}

func (s *server) openTerminal(user string) ([]*os.File, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	if owner, err := s.account(user); err == nil {
		_ = slave.Chown(owner.UID, owner.GID)
	}
	return []*os.File{master, slave}, nil
}

func discard(output *os.File) {
	_, _ = io.Copy(io.Discard, output)
	_ = output.Close()
}

func (s *server) copy(r request, pipe *os.File) error {
	path := absolute(string(s.plan.Workdir), string(r.Path))
	// Resolved as text, so that no link in /proc leads to what only init can open.
	resolved, err := securejoin.SecureJoin("/", path)
	if err != nil {
		return err
	}
	if r.Op == opArchive {
		return tarball.Pack(pipe, resolved, tarball.NameOf(string(r.Path), filepath.Base(path)))
	}
	if err := createAs(s.plan.Account.Owner); err != nil {
		return err
	}
	return tarball.Unpack(pipe, resolved, tarball.WantsDir(string(r.Path)))
}

func openSocket(domain int) ([]*os.File, error) {
	fd, err := unix.Socket(domain, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return []*os.File{os.NewFile(uintptr(fd), "socket")}, nil
}
