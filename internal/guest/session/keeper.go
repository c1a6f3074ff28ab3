package session

import (
	"sync"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/sys/memory"
	"paddock/internal/sys/wire"
)

// These pauses bound how often a command can make its session write the status file.
const (
	recordPause = 25 * time.Millisecond
	screenPause = 2 * time.Second
)

// A chore runs a function in the background when asked, and at most once in each pause.
type chore struct {
	pause   time.Duration
	run     func()
	isDue   bool
	lastRun time.Time
}

// schedule needs the mutex held.
func (s *session) schedule(c *chore) {
	if c.isDue {
		return
	}
	c.isDue = true
	time.AfterFunc(c.pause-time.Since(c.lastRun), func() {
		s.mutex.Lock()
		c.isDue, c.lastRun = false, time.Now()
		s.mutex.Unlock()
		c.run()
	})
}

// A beacon wakes all who wait for the next of some event.
type beacon struct {
	mutex sync.Mutex
	next  chan struct{}
}

// await returns a channel that is closed at the next flash.
func (b *beacon) await() <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *beacon) flash() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// saveRecord does not hold the mutex while it writes, so a slow disk does not hold up the output.
func (s *session) saveRecord() {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mutex.Lock()
	current := s.record
	s.mutex.Unlock()
	_ = writeRecord(s.statusFile, current)
	s.saved.flash()
}

// saveScreen also runs before the end, since a box that is killed gives no warning.
func (s *session) saveScreen() {
	if s.screen != nil {
		defer memory.Trim(s.hasViewEnded.Swap(false))
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	shown, err := s.currentScreen()
	if err == nil && writePart(s.statusFile, screenAt, largestScreen, shown) != nil {
		shown.Styled = shown.Lines
		_ = writePart(s.statusFile, screenAt, largestScreen, shown)
	}
}

func (s *session) currentScreen() (process.Screen, error) {
	if s.screen == nil {
		return process.Screen{}, process.ErrNoTerminal
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return process.Screen{Size: s.screen.Size(), Lines: s.screen.Lines(), Styled: s.screen.Preview()}, nil
}

// saveEnd makes the status file final, and unlocks it.
func (s *session) saveEnd(end End) {
	s.mutex.Lock()
	s.record.Ended, s.record.Lost = time.Now(), end.Lost
	s.mutex.Unlock()
	s.saveScreen()
	// In this order, a kill between the two leaves the true status.
	_ = writeExit(s.statusFile, end.Status)
	s.saveRecord()
	_ = s.statusFile.Sync()
	_ = s.statusFile.Close()
}

// watch tells a client whenever the status file is worth reading again.
func (s *session) watch(conn *wire.Conn, left <-chan struct{}) {
	for {
		saved := s.saved.await()
		if wire.Send(conn, reply{}) != nil {
			return
		}
		select {
		case <-saved:
		case <-left:
			return
		case <-s.ended:
			return
		}
	}
}
