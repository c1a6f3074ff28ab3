//go:build linux

package native

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/creack/pty"
	securejoin "github.com/cyphar/filepath-securejoin"

	"paddock/internal/sys/capped"
	"paddock/internal/sys/tartree"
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
		err = errors.Join(s.copy(r, files[0]), files[0].Close())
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
	watch := s.watchCeilings(false)
	defer watch.ticker.Stop()
	l, err := s.resolve(r)
	var started process
	if err == nil {
		started, err = s.start(l, r, files)
	}
	wire.CloseAll(files)
	if err != nil {
		return l.startFailure(err)
	}
	signals, over := make(chan syscall.Signal), make(chan struct{})
	defer close(over)
	go receiveSignals(conn, signals, over)
	// Only a kill of the session's leader leaves no word.
	result := reply{Status: 128 + int(syscall.SIGKILL)}
	for {
		select {
		case signal := <-signals:
			started.signal(signal)
		case <-watch.ticker.C:
			watch.look()
		case e, more := <-started.events:
			switch {
			case !more:
				result.Notes = watch.finish(result.Status)
				return result
			case result.Error != "":
			case e.err != nil:
				result = l.startFailure(e.err)
			case e.status.Stopped():
				_ = wire.Send(conn, reply{Suspended: true})
			default:
				result.Status = shellStatus(e.status)
			}
		}
	}
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// runDetached takes over a log, and leaves a command writing to it.
func (s *server) runDetached(r request, log *os.File) reply {
	l, err := s.resolve(r)
	if err != nil {
		_ = log.Close()
		return l.startFailure(err)
	}
	output, err := s.pipeTo(log)
	if err != nil {
		return l.startFailure(err)
	}
	watch := s.watchCeilings(true)
	started, err := s.start(l, r, []*os.File{output})
	if err != nil {
		watch.ticker.Stop()
		_ = output.Close()
		return l.startFailure(err)
	}
	go func() {
		defer output.Close()
		defer watch.ticker.Stop()
		for {
			select {
			case <-watch.ticker.C:
				watch.look()
			case e := <-started.events:
				_, _ = output.WriteString(watch.finish(shellStatus(e.status)))
				return
			}
		}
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

func (s *server) start(l launch, r request, files []*os.File) (process, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return process{}, err
	}
	defer null.Close()
	given := func(index int) bool { return index >= 0 && index < len(files) }
	for i, index := range r.Streams {
		if l.streams[i] = null.Fd(); given(index) {
			l.streams[i] = files[index].Fd()
		}
	}
	if l.terminal = noFile; given(r.Terminal) {
		l.terminal = int(files[r.Terminal].Fd())
	}
	return s.mediator.follow(l, func() (started process, err error) {
		s.restraint.passOn(func() { started, err = s.spawner.start(l) })
		return started, err
	})
}

// receiveSignals passes on the caller's signals. A caller that vanishes is a
// terminal that hangs up.
func receiveSignals(conn *wire.Conn, signals chan<- syscall.Signal, over <-chan struct{}) {
	deliver := func(signal syscall.Signal) {
		select {
		case signals <- signal:
		case <-over:
		}
	}
	for {
		r, files, err := wire.Receive[request](conn)
		if wire.CloseAll(files); err != nil {
			deliver(syscall.SIGHUP)
			deliver(syscall.SIGCONT)
			return
		}
		deliver(syscall.Signal(r.Signal))
	}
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
		return tartree.Pack(pipe, resolved, tartree.NameOf(string(r.Path), filepath.Base(path)))
	}
	if err := createAs(s.plan.Account.Owner); err != nil {
		return err
	}
	return tartree.Unpack(pipe, resolved, tartree.WantsDir(string(r.Path)))
}
