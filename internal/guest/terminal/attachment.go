package terminal

import (
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

const (
	// pairPause is how long the detach key waits for the second of a pair, while a full-screen program shows.
	pairPause = 400 * time.Millisecond
	// replyPatience is how long a terminal may take to answer our questions.
	replyPatience = 500 * time.Millisecond

	saveTitle, restoreTitle = "\x1b[22;0t", "\x1b[23;0t"
)

// An Attachment lends the user's terminal to a detached command. Its output is written to it.
type Attachment struct {
	relay         *Relay
	detach        func()
	isAlternate   atomic.Bool
	askedAt       time.Time
	replied       chan struct{}
	haveReplies   func()
	closeTerminal func()

	// mutex guards the rest.
	mutex  sync.Mutex
	queue  *keyQueue
	reader keyReader
	window Window
	// pressed is the detach key, while it waits for a second.
	pressed    string
	pairTimer  *time.Timer
	isDetached bool
}

// Attach is Start for a detached command, whose session reads the keys with ReadKeys.
// It calls detach at the DetachKey or a hang-up.
func (r *Relay) Attach(keys io.Writer, detach func()) *Attachment {
	a := &Attachment{
		relay: r, detach: detach, askedAt: time.Now(), replied: make(chan struct{}),
		queue: newKeyQueue(keys, r.released), window: Window{Size: r.Size()},
	}
	a.haveReplies = sync.OnceFunc(func() { close(a.replied) })
	a.queue.add(a.window.encode())
	a.closeTerminal = r.reopen()
	r.Start(attachedKeys{a}, a)
	_, _ = io.WriteString(r.unfiltered, saveTitle+themeQuestions)
	return a
}

func (a *Attachment) Write(output []byte) (int, error) {
	length, err := a.relay.filter.Write(output)
	a.isAlternate.Store(a.relay.filter.IsAlternate())
	return length, err
}

// Release puts the terminal back as it was. No output may be written meanwhile.
func (a *Attachment) Release() {
	_, _ = io.WriteString(a.relay.unfiltered, a.relay.filter.Undo()+restoreTitle)
	// A reply that came later would be typed into the user's shell.
	select {
	case <-a.replied:
	case <-time.After(time.Until(a.askedAt.Add(replyPatience))):
	}
	a.closeTerminal()
	a.relay.Release()
}

func (a *Attachment) Resize(size Size) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.window.Size = size
	a.queue.add(a.window.encode())
	return nil
}

// Signal keeps the hang-up of one client's terminal from reaching the command.
func (a *Attachment) Signal(syscall.Signal) error {
	a.haveReplies()
	a.detach()
	return nil
}

// reopen makes the relay use the terminal in the quickest way, if it can be opened again, until the result is called.
func (r *Relay) reopen() (end func()) {
	keys, keysErr := portable.ReopenTerminal(r.streams[0])
	output, outputErr := portable.ReopenTerminal(r.streams[1])
	if keysErr == nil && outputErr == nil {
		r.quickKeys, r.unfiltered.Writer = portable.Quicken(keys), portable.Quicken(output)
	}
	return func() {
		_ = keys.Close()
		_ = output.Close()
	}
}

// relayQuickKeys ends with a hang-up, which nobody hears if the cause was Release.
func (r *Relay) relayQuickKeys(to io.Writer) {
	_, _ = io.Copy(io.MultiWriter(&r.keyboard, to), r.quickKeys)
	select {
	case r.signals <- unix.SIGHUP:
	case <-r.released:
	}
}

// attachedKeys takes what the user's terminal sends.
type attachedKeys struct{ *Attachment }

func (a attachedKeys) Write(input []byte) (int, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	var typed []byte
	a.reader.read(input, func(k key) { typed = append(typed, a.take(k)...) })
	a.queue.add(typed)
	if a.isDetached {
		a.detach()
	}
	return len(input), nil
}

// take returns what the session gets for a key.
func (a *Attachment) take(k key) string {
	switch {
	case k.isLastReply():
		a.haveReplies()
		return string(a.window.encode())
	case k.addTo(&a.window.Theme), a.isDetached:
		return ""
	case a.pressed != "" && k.isRelease():
		a.pressed += k.unpassed
		return ""
	case a.pressed != "" && k.isVimSecond() && a.pairTimer.Stop():
		pair := a.pressed + k.unpassed
		a.pressed = ""
		return pair
	case a.pressed == "" && !k.isDetach():
		return k.unpassed
	case a.pressed == "" && a.isAlternate.Load():
		a.pressed, a.pairTimer = k.unpassed, time.AfterFunc(pairPause, a.detach)
		return ""
	}
	a.isDetached = true
	return ""
}

// A keyQueue lets us go on reading keys, and so see the detach key, while the command reads none.
type keyQueue struct {
	to      io.Writer
	waiting chan []byte
	count   atomic.Int32
	closed  <-chan struct{}
}

func newKeyQueue(to io.Writer, closed <-chan struct{}) *keyQueue {
	const mostReads = 4096 // of up to 4 kB each
	q := &keyQueue{to: to, waiting: make(chan []byte, mostReads), closed: closed}
	go func() {
		for {
			select {
			case keys := <-q.waiting:
				_, _ = to.Write(keys)
				q.count.Add(-1)
			case <-closed:
				return
			}
		}
	}()
	return q
}

func (q *keyQueue) add(keys []byte) {
	if q.count.Load() == 0 {
		keys = portable.WriteNow(q.to, keys) // which spares a key the waking of a goroutine
	}
	if len(keys) == 0 {
		return
	}
	q.count.Add(1)
	select {
	case q.waiting <- keys:
	case <-q.closed:
	}
}
