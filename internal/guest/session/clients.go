package session

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/guest/screen"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/portable"
)

const (
	// clientPatience is how long a client that reads nothing may hold up a command
	// without a terminal, or the end of any session.
	clientPatience = 5 * time.Second
	// framePause is the least time between two paintings of the whole screen for one client.
	framePause = 30 * time.Millisecond
	// floodBytes is how much output within a framePause makes a flood.
	floodBytes = 64 << 10
	// hintTime is how long a client's screen names the detach key, unless a key is typed.
	hintTime = 2500 * time.Millisecond
	// lastKeysPatience is how long the keys that came before the detach key may take to be read.
	lastKeysPatience = 200 * time.Millisecond
)

var errBehind = errors.New("this client fell behind the command's output, and was detached: attach again")

// A client is attached to the session, whose mutex guards its fields.
//
// The command's terminal has the size of the client that last attached, was resized or typed.
type client struct {
	output *os.File
	quick  io.Writer    // the same
	view   *screen.View // nil for a command without a terminal
	// size is zero for a client that is no terminal. Its view has whatever size the screen has.
	size   terminal.Size
	usedAt time.Time
	// count is how many bytes it has been sent lately.
	count       int
	countedFrom time.Time
	// unsent is output that its pipe had no room for.
	unsent []byte
	// isBehind is true while catchUp has work to do.
	isBehind bool
	wake     chan struct{}
	dropped  chan struct{}
}

// broadcast gives every client the latest output, which a screen has already had. It needs the mutex held.
func (s *session) broadcast(output []byte) {
	for c := range s.clients {
		if c.view != nil {
			c.update()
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

// update never waits. A client that keeps up is written to at once, which keeps a key's echo quick.
func (c *client) update() {
	if c.isBehind {
		return
	}
	if c.view.IsLive() && !c.isFlooded() {
		if c.unsent = portable.WriteNow(c.quick, c.next()); len(c.unsent) == 0 {
			return
		}
	}
	c.isBehind = true
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *client) next() []byte {
	if now := time.Now(); now.Sub(c.countedFrom) > framePause {
		c.countedFrom, c.count = now, 0
	}
	next := c.view.Next()
	c.count += len(next)
	return next
}

// isFlooded is true when more comes than anyone can read. It is then sent in few, large parts.
func (c *client) isFlooded() bool {
	return c.count > floodBytes && time.Since(c.countedFrom) <= framePause
}

// catchUp writes to a client until it has all that the screen has had.
func (s *session) catchUp(c *client) error {
	for c.view != nil {
		s.mutex.Lock()
		pending := c.unsent
		if len(pending) == 0 {
			pending = c.next()
		}
		c.unsent, c.isBehind = nil, len(pending) > 0
		isPaced := !c.view.IsLive() || c.isFlooded()
		s.mutex.Unlock()
		if len(pending) == 0 {
			break
		}
		if _, err := c.output.Write(pending); err != nil {
			return errBehind
		}
		if isPaced {
			time.Sleep(framePause)
		}
	}
	return nil
}

// attach returns when the client is detached.
func (s *session) attach(keys, output *os.File, left <-chan struct{}) error {
	c := &client{output: output, quick: portable.Quicken(output), isBehind: true, wake: make(chan struct{}, 1), dropped: make(chan struct{})}
	if err := s.addClient(c); err != nil {
		return err
	}
	defer s.removeClient(c)
	keysEnded := make(chan struct{})
	go func() {
		defer close(keysEnded)
		terminal.ReadKeys(portable.Quicken(keys), func(typed []byte) { s.typeFor(c, typed) }, func(window terminal.Window) { s.setWindow(c, window) })
	}()
	for {
		if err := s.catchUp(c); err != nil {
			return err
		}
		select {
		case <-c.wake:
		case <-c.dropped:
			return errBehind
		case <-left:
			select {
			case <-keysEnded:
			case <-time.After(lastKeysPatience):
			}
			return nil
		case <-s.ended:
			s.endHint(c)
			return s.catchUp(c)
		}
	}
}

func (s *session) addClient(c *client) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.record.Ended.IsZero() {
		return process.ErrEnded
	}
	if s.screen != nil {
		c.view = s.screen.NewView(s.screen.Size())
	}
	s.clients[c] = true
	return nil
}

// removeClient gives the terminal the size of the client that was used last.
func (s *session) removeClient(c *client) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.clients, c)
	if c.view == nil || !s.record.Ended.IsZero() {
		return
	}
	c.view.Close()
	s.hasViewEnded.Store(true)
	s.schedule(&s.screenChore)
	latest := &client{}
	for other := range s.clients {
		if other.usedAt.After(latest.usedAt) {
			latest = other
		}
	}
	s.follow(latest)
}

// follow gives the command's terminal a client's size. It needs the mutex held.
func (s *session) follow(c *client) {
	if c.size == (terminal.Size{}) || !s.clients[c] || !s.record.Ended.IsZero() {
		return
	}
	c.usedAt = time.Now()
	_ = s.resize(c.size)
}

// resizeViews follows a change of the screen's size. It needs the mutex held.
func (s *session) resizeViews() {
	for c := range s.clients {
		if c.size == (terminal.Size{}) {
			c.view.Resize(s.screen.Size())
		}
		c.update()
	}
}

func (s *session) setWindow(c *client, window terminal.Window) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if c.view == nil || !s.clients[c] {
		return
	}
	s.screen.SetTheme(window.Theme)
	s.answer()
	if window.Size == c.size {
		return
	}
	if c.size == (terminal.Size{}) {
		c.view.SetHint(terminal.DetachKey + " detaches")
		time.AfterFunc(hintTime, func() { s.endHint(c) })
	}
	c.size = window.Size
	c.view.Resize(c.size)
	s.follow(c)
	c.update()
}

func (s *session) endHint(c *client) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if c.view != nil && s.clients[c] && c.view.SetHint("") {
		c.update()
	}
}

func (s *session) typeFor(c *client, keys []byte) {
	if !isPointing(keys) {
		s.mutex.Lock()
		s.follow(c)
		s.mutex.Unlock()
		s.endHint(c)
	}
	_, _ = keyboard{s}.Write(keys)
}

// isPointing is true for news of the focus and the mouse, which a terminal sends while nobody uses it.
func isPointing(keys []byte) bool {
	rest, isSequence := bytes.CutPrefix(keys, []byte("\x1b["))
	return isSequence && len(rest) > 0 && bytes.ContainsAny(rest[:1], "IO<M?")
}
