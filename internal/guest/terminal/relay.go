package terminal

import (
	"cmp"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/termfilter"
)

// A Relay lends the user's terminal to one command.
type Relay struct {
	// Screen takes the command's output, and shows what package termfilter allows.
	Screen io.Writer

	filter *termfilter.Filter
	// unfiltered is for sequences of our own.
	unfiltered *tolerant
	streams    [3]*os.File
	quickKeys  io.Reader // nil unless the terminal was reopened

	fd       int
	settings unix.Termios // as they were
	hasKeys  bool
	// In raw mode the box's terminal does the editing and makes the signals. In
	// a pipeline, where other programs share the user's, that one does.
	raw      bool
	keyboard termfilter.Keyboard
	signals  chan os.Signal
	released chan struct{}
}

// New takes those of a command's three streams that are terminals, and nil for the others.
func New(streams [3]*os.File) (*Relay, error) {
	screen := cmp.Or(streams[1], streams[2], streams[0])
	r := &Relay{fd: int(cmp.Or(streams[0], screen).Fd()), hasKeys: streams[0] != nil, signals: make(chan os.Signal, 4), released: make(chan struct{})}
	settings, err := unix.IoctlGetTermios(r.fd, portable.GetTermios)
	if err != nil {
		return nil, err
	}
	r.settings = *settings
	r.raw = r.hasKeys && streams[1] != nil && r.inForeground()
	r.streams, r.unfiltered = streams, &tolerant{screen}
	r.filter = termfilter.New(r.unfiltered, &r.keyboard)
	r.Screen = r.filter
	return r, nil
}

// Interactive returns a relay in raw mode if both streams are terminals, and else nil.
func Interactive(in io.Reader, out io.Writer) *Relay {
	keys, screen := FileOf(in), FileOf(out)
	if keys == nil || screen == nil {
		return nil
	}
	r, err := New([3]*os.File{keys, screen})
	if err != nil {
		return nil
	}
	r.raw = true
	return r
}

// tolerant swallows errors, so that a command can finish its trap after the
// user's terminal has closed.
type tolerant struct{ io.Writer }

func (t tolerant) Write(p []byte) (int, error) {
	_, _ = t.Writer.Write(p)
	return len(p), nil
}

// Size is that of the user's terminal now.
func (r *Relay) Size() Size {
	window, err := unix.IoctlGetWinsize(r.fd, unix.TIOCGWINSZ)
	if err != nil {
		return Size{}
	}
	return Size{Columns: window.Col, Rows: window.Row, Width: window.Xpixel, Height: window.Ypixel}
}

// Configure gives a terminal of the box the settings of the user's.
func (r *Relay) Configure(slave *os.File) error {
	settings := r.settings
	if !r.raw {
		settings.Lflag &^= unix.ECHO
		settings.Oflag &^= unix.OPOST
	}
	return unix.IoctlSetTermios(int(slave.Fd()), portable.SetTermios, &settings)
}

// A Command is what a Relay needs of the command that it serves.
type Command interface {
	Resize(Size) error
	Signal(syscall.Signal) error
}

// Start passes on keys, changes of size and a hang-up, until Release.
func (r *Relay) Start(keys io.Writer, command Command) {
	signal.Notify(r.signals, unix.SIGWINCH)
	if !r.raw {
		signal.Notify(r.signals, unix.SIGTSTP)
	}
	r.Take()
	if r.quickKeys != nil {
		go r.relayQuickKeys(keys)
	} else if r.hasKeys {
		go r.relayKeys(keys)
	}
	go r.relaySignals(command)
}

func (r *Relay) relaySignals(command Command) {
	for {
		select {
		case <-r.released:
			return
		case received := <-r.signals:
			if received == unix.SIGWINCH {
				_ = command.Resize(r.Size())
			} else {
				_ = command.Signal(received.(syscall.Signal))
			}
		}
	}
}

// relayKeys reads only what is waiting, so that it takes no key that is typed after the command.
func (r *Relay) relayKeys(to io.Writer) {
	const pause = 50 * time.Millisecond
	keys := make([]byte, 4096)
	for {
		// Not poll, which macOS does not offer for terminals.
		var readable unix.FdSet
		readable.Set(r.fd)
		timeout := unix.NsecToTimeval(int64(pause))
		ready, _ := unix.Select(r.fd+1, &readable, nil, nil, &timeout)
		select {
		case <-r.released:
			return
		default:
		}
		if ready <= 0 {
			continue
		}
		if !r.inForeground() {
			time.Sleep(pause)
			continue
		}
		n, err := unix.Read(r.fd, keys)
		switch {
		case n > 0:
			_, _ = r.keyboard.Write(keys[:n])
			_, _ = to.Write(keys[:n])
		case err == unix.EINTR || err == unix.EAGAIN:
		case !term.IsTerminal(r.fd):
			// It has closed, and no SIGHUP comes unless it is our controlling one.
			r.signals <- unix.SIGHUP
			return
		case err == nil:
			_, _ = to.Write([]byte{r.settings.Cc[unix.VEOF]})
		default:
			return
		}
	}
}

// inForeground reports whether we may read the terminal without being stopped.
func (r *Relay) inForeground() bool {
	group, err := unix.IoctlGetInt(r.fd, unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// Take puts the user's terminal in raw mode, if the relay uses that. It must come before
// any output reaches Screen, or both terminals would add a carriage return to each line.
func (r *Relay) Take() {
	if r.raw {
		_, _ = term.MakeRaw(r.fd)
	}
}

func (r *Relay) restore() {
	if r.raw {
		_ = unix.IoctlSetTermios(r.fd, portable.SetTermios, &r.settings)
	}
}

// Release gives the terminal back. It does nothing for nil.
func (r *Relay) Release() {
	if r != nil {
		close(r.released)
		signal.Stop(r.signals)
		r.restore()
	}
}

// Suspend stops our job because the command has stopped, and returns when the
// user's shell resumes it.
func (r *Relay) Suspend() {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, unix.SIGCONT)
	defer signal.Stop(resumed)
	r.restore()
	if r.raw {
		_ = unix.Kill(0, unix.SIGTSTP)
	} else {
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // we catch SIGTSTP, which reached the rest of the job
	}
	select {
	case <-resumed:
	case <-time.After(200 * time.Millisecond): // without a shell to resume us, the kernel does not stop us
	}
	r.Take()
}
