//go:build linux

package guest

import (
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/guest/spawn"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

// A running command is init's view of one that it has started.
type running struct {
	program spawn.Program
	child   spawn.Child
	watch   *ceilingWatch
	ended   func() // tells the mediator
	isOver  atomic.Bool
}

// start starts the command of a request, whose streams are among the files. Any
// failure is a *process.StartError. The caller must wait for the command.
func (s *server) start(r request, files []*os.File) (*running, error) {
	c := &running{watch: s.watchCeilings(r.Op == opStart)}
	var err error
	c.program, err = s.resolve(r)
	if err == nil {
		err = s.spawn(c, r, files)
	}
	if err != nil {
		c.watch.ticker.Stop()
		return nil, startFailure(c.program, err)
	}
	return c, nil
}

func (s *server) spawn(c *running, r request, files []*os.File) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	given := func(index int) bool { return index >= 0 && index < len(files) }
	for i, index := range r.Streams {
		c.program.Streams[i] = null.Fd()
		if given(index) {
			c.program.Streams[i] = files[index].Fd()
		}
	}
	if given(r.Terminal) {
		c.program.Terminal = int(files[r.Terminal].Fd())
	}
	followed, err := s.mediator.Follow(c.program.Streams[2])
	if err != nil {
		return err
	}
	c.ended = func() { s.mediator.Ended(followed) }
	s.limiter.apply(func() { c.child, err = s.spawner.Start(c.program) })
	if err != nil {
		c.ended()
		return err
	}
	followed.PID.Store(int64(c.child.PID))
	return nil
}

// signal does nothing once the command is over, as its jobs are to run on.
func (c *running) signal(signal syscall.Signal) error {
	if c.isOver.Load() {
		return process.ErrEnded
	}
	c.child.Signal(signal)
	return nil
}

// wait returns the command's status as a shell gives it, and a line for each
// ceiling that it met. It calls suspended whenever the command stops.
func (c *running) wait(suspended func()) (status int, notes string, err error) {
	defer c.watch.ticker.Stop()
	// No status comes only if the leader of the command's session is killed.
	status = process.Killed
	for {
		select {
		case <-c.watch.ticker.C:
			c.watch.look()
		case change, more := <-c.child.Statuses:
			switch {
			case !more:
				c.isOver.Store(true)
				c.ended()
				if err := c.child.ExecError(); err != nil {
					return 0, "", startFailure(c.program, err)
				}
				return status, c.watch.finish(status), nil
			case change.Stopped():
				suspended()
			case change.Signaled():
				status = 128 + int(change.Signal())
			default:
				status = change.ExitStatus()
			}
		}
	}
}

// run runs a foreground command to its end.
func (s *server) run(conn *wire.Conn, r request, files []*os.File) (result reply, err error) {
	started, err := s.start(r, files)
	wire.CloseAll(files)
	if err != nil {
		return result, err
	}
	go passOnSignals(conn, started)
	result.Status, result.Notes, err = started.wait(func() { _ = wire.Send(conn, reply{Suspended: true}) })
	return result, err
}

// passOnSignals passes on the client's signals. A client that vanishes is a
// terminal that hangs up.
func passOnSignals(conn *wire.Conn, command *running) {
	for {
		r, files, err := wire.Receive[request](conn)
		wire.CloseAll(files)
		if err != nil {
			_ = command.signal(syscall.SIGHUP)
			_ = command.signal(syscall.SIGCONT)
			return
		}
		_ = command.signal(r.Signal)
	}
}

// startDetached starts a command, and serves its session in the background. Unless
// it fails, it takes over the session's files.
func (s *server) startDetached(r request, files []*os.File) error {
	ours, theirs, err := s.openOutput(r.Command)
	if err != nil {
		return err
	}
	command := session.Command{Output: ours}
	r.Streams = [3]int{noFile, 0, 0}
	if r.Command.Terminal != nil {
		r.Streams[0], r.Terminal = 0, 0
		command.Keys, command.Size, command.Signs = portable.Quicken(ours), *r.Command.Terminal, r.Command.Signs
		command.EditsLines = func() bool { return editsLines(ours) }
		command.Resize = func(size terminal.Size) error { return terminal.Resize(ours, size) }
	}
	started, err := s.start(r, []*os.File{theirs})
	_ = theirs.Close()
	if err == nil && started.child.ExecError() != nil {
		_, _, err = started.wait(func() {})
	}
	if err != nil {
		_ = ours.Close()
		return err
	}
	command.Signal = started.signal
	command.Wait = func() session.End {
		// There is no shell to resume the command after a Ctrl-Z.
		status, notes, _ := started.wait(func() { _ = started.signal(syscall.SIGCONT) })
		return session.End{Status: status, Lost: s.windingDown.Load(), Notes: notes}
	}
	s.delivering.Add(1)
	go func() {
		defer s.delivering.Add(-1)
		session.Serve(files, command)
	}()
	return nil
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

// editsLines reports whether a terminal is in canonical mode.
func editsLines(master *os.File) (isCanonical bool) {
	_ = portable.WithFD(master, func(fd int) error {
		settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		isCanonical = err == nil && settings.Lflag&unix.ICANON != 0
		return err
	})
	return isCanonical
}
