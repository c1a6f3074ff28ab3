package session

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/portable"
)

const (
	// clientPatience is how long a client that reads nothing may hold up a command
	// without a terminal, or the end of any session.
	clientPatience = 5 * time.Second
	// largestBacklog is how far a client may fall behind before it skips to the screen as it is.
	largestBacklog = 256 << 10
	// cancelSequence ends any control sequence that skipped output has left unfinished.
	cancelSequence = "\x18"
)

var errBehind = errors.New("this client fell behind the command's output, and was detached: attach again")

// A client is attached to the session, whose mutex guards its fields.
type client struct {
	output *os.File
	// backlog is output that its pipe had no room for.
	backlog []byte
	// isBehind is true until the backlog has been written.
	isBehind bool
	// needsReplay is true if it has had no output yet, or has missed some.
	needsReplay bool
	wake        chan struct{}
	dropped     chan struct{}
}

// broadcast gives output to every client. It needs the mutex held.
func (s *session) broadcast(output []byte) {
	for c := range s.clients {
		if s.screen != nil {
			c.offer(output)
			continue
		}
		// There is no screen to skip to, so the command waits, as it would for a pipe.
		_ = c.output.SetWriteDeadline(time.Now().Add(clientPatience))
		if _, err := c.output.Write(output); err != nil {
			delete(s.clients, c)
			close(c.dropped)
		}
	}
}

// offer never waits. A client that keeps up is written to at once, which keeps a key's echo quick.
func (c *client) offer(output []byte) {
	if !c.isBehind {
		_ = portable.WithFD(c.output, func(fd int) error {
			n, err := unix.Write(fd, output)
			output = output[max(n, 0):]
			return err
		})
	}
	switch {
	case len(output) == 0 || c.needsReplay:
		return
	case len(c.backlog)+len(output) > largestBacklog:
		c.backlog, c.needsReplay = []byte(cancelSequence), true
	default:
		c.backlog = append(c.backlog, output...)
	}
	c.isBehind = true
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// catchUp writes to a client until it has all that the screen has had.
func (s *session) catchUp(c *client) error {
	for {
		s.mutex.Lock()
		pending := c.backlog
		if c.needsReplay {
			pending = append(pending, s.screen.Replay()...)
		}
		c.backlog, c.needsReplay, c.isBehind = nil, false, len(pending) > 0
		s.mutex.Unlock()
		if len(pending) == 0 {
			return nil
		}
		if _, err := c.output.Write(pending); err != nil {
			return errBehind
		}
	}
}

// attach returns when the client is detached.
func (s *session) attach(keys, output *os.File, left <-chan struct{}) error {
	hasScreen := s.screen != nil
	c := &client{output: output, isBehind: hasScreen, needsReplay: hasScreen, wake: make(chan struct{}, 1), dropped: make(chan struct{})}
	s.mutex.Lock()
	hasEnded := !s.record.Ended.IsZero()
	if !hasEnded {
		s.clients[c] = true
	}
	s.mutex.Unlock()
	if hasEnded {
		return process.ErrEnded
	}
	defer func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.clients, c)
	}()
	terminal.Feed(keyboard{s}, keys)
	for {
		if err := s.catchUp(c); err != nil {
			return err
		}
		select {
		case <-c.wake:
		case <-c.dropped:
			return errBehind
		case <-left:
			return nil
		case <-s.ended:
			return s.catchUp(c)
		}
	}
}
