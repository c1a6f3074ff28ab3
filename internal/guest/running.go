//go:build linux

package guest

import (
	"os"
	"sync/atomic"
	"syscall"

	"paddock/internal/guest/process"
	"paddock/internal/guest/spawn"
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
	started, ended, err := s.mediator.Follow(c.program.Streams[2])
	if err != nil {
		return err
	}
	s.limiter.apply(func() { c.child, err = s.spawner.Start(c.program) })
	if err != nil {
		ended()
		return err
	}
	started(c.child.PID)
	c.ended = ended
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
