package session

import (
	"io"
	"strings"
	"time"

	"paddock/internal/guest/activity"
	"paddock/internal/guest/process"
	"paddock/internal/guest/screen"
	"paddock/internal/guest/terminal"
)

// mostAnswers is how many answers to its queries a program may leave unread.
const mostAnswers = 1024

// openTerminal sets up what only a command on a terminal has.
func (s *session) openTerminal() {
	s.answers = make(chan string, mostAnswers)
	s.screen = screen.New(s.Size, func(event screen.Event) { s.events = append(s.events, event) })
	_, _ = s.log.Write(screen.SizeMark(s.Size))
	go s.typeAnswers()
	if s.Signs == nil || s.Signs.ReportsOnly {
		go s.awaitPlainStart(s.printed.await())
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tracker = activity.NewTracker(time.Now(), *s.Signs, s.screen.Lines)
	s.track((*activity.Tracker).Tick)
}

// show puts output on the screen, and on the clients'. It needs the mutex held.
func (s *session) show(output []byte) {
	_, _ = s.screen.Write(output)
	s.broadcast(output)
	s.schedule(&s.screenChore)
	s.printed.flash()
}

// listen acts on what the latest output has said. It needs the mutex held.
func (s *session) listen() {
	s.track(func(t *activity.Tracker, now time.Time) { t.Output(now, s.screen.Modes().BracketedPaste) })
	s.answer()
}

// answer acts on the screen's events. It needs the mutex held.
func (s *session) answer() {
	for _, event := range s.events {
		if event.Kind == screen.Report && s.tracker == nil && s.Signs != nil {
			s.tracker = activity.NewTracker(time.Now(), *s.Signs, s.screen.Lines)
		}
		if event.Kind == screen.Answer {
			select {
			case s.answers <- event.Text:
			default:
			}
		}
		s.track(func(t *activity.Tracker, now time.Time) { tell(t, now, event) })
	}
	clear(s.events)
	s.events = s.events[:0]
}

func tell(t *activity.Tracker, now time.Time, event screen.Event) {
	switch event.Kind {
	case screen.Title:
		t.Title(now, event.Text)
	case screen.Bell:
		t.Bell(now)
	case screen.Notification:
		t.Notification(now, event.Text)
	case screen.Report:
		t.Report(now, event.Text)
	case screen.Answer:
		if strings.HasPrefix(event.Text, "\x1b]7501;") {
			t.Probed()
		}
	}
}

// typeAnswers does not wait for a message to be sent: the program may read no more until it has its answer.
func (s *session) typeAnswers() {
	for {
		select {
		case answer := <-s.answers:
			_, _ = io.WriteString(s.Keys, answer)
		case <-s.ended:
			return
		}
	}
}

// track gives an event to an agent's tracker, and sees to what follows. It needs the mutex held.
func (s *session) track(event func(*activity.Tracker, time.Time)) {
	if s.tracker == nil || !s.record.Ended.IsZero() {
		return
	}
	now := time.Now()
	event(s.tracker, now)
	if current := s.tracker.Activity(); current != s.record.Activity {
		s.record.Activity = current
		s.schedule(&s.recordChore)
	}
	if s.tracker.IsReady() {
		s.becomeReady()
	}
	// Output mostly puts the next tick off. The timer is then left alone, and fires in vain.
	next := s.tracker.NextTick(now)
	if next.IsZero() || !s.tickAt.IsZero() && !next.Before(s.tickAt) {
		return
	}
	s.tickAt = next
	if s.ticker == nil {
		s.ticker = time.AfterFunc(next.Sub(now), s.tick)
	} else {
		s.ticker.Reset(next.Sub(now))
	}
}

func (s *session) tick() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.tickAt = time.Time{}
	s.track((*activity.Tracker).Tick)
}

// resize sets the size of the command's terminal and of the screen. It needs the mutex
// held, so that no output for the new size is drawn at the old one.
func (s *session) resize(size terminal.Size) error {
	if s.screen == nil {
		return process.ErrNoTerminal
	}
	if size == s.screen.Size() {
		return nil
	}
	if err := s.Resize(size); err != nil {
		return err
	}
	s.screen.Resize(size)
	s.resizeViews()
	s.logNow(screen.SizeMark(size))
	s.track((*activity.Tracker).Resized)
	return nil
}

// A keyboard takes the keys of attached clients.
type keyboard struct{ *session }

func (k keyboard) Write(keys []byte) (int, error) {
	if k.Keys == nil {
		return len(keys), nil
	}
	// Keys wait for a message that is half typed.
	k.typing <- struct{}{}
	defer func() { <-k.typing }()
	k.mutex.Lock()
	k.track(func(t *activity.Tracker, now time.Time) { t.Keys(now, keys) })
	k.mutex.Unlock()
	return k.Keys.Write(keys)
}
