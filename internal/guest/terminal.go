//go:build linux

package guest

import (
	"cmp"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/sys/termfilter"
)

// A terminal relays between the user's terminal and one of the box's own. Its
// methods accept nil, for a command without one.
type terminal struct {
	user     int // the user's terminal
	settings unix.Termios
	master   *os.File
	keyboard termfilter.Keyboard
	// In raw mode the box's terminal does the editing and makes the signals. In
	// a pipeline, where other programs share the user's, that one does.
	raw      bool
	notified chan os.Signal
}

// relayTerminal attaches those of the three streams that are terminals.
func (l *links) relayTerminal(r *request, streams [3]*os.File) error {
	screen := cmp.Or(streams[1], streams[2], streams[0])
	t := &terminal{user: int(cmp.Or(streams[0], screen).Fd()), notified: make(chan os.Signal, 4)}
	t.raw = streams[0] != nil && streams[1] != nil && t.inForeground()
	settings, err := unix.IoctlGetTermios(t.user, unix.TCGETS)
	if err != nil {
		return err
	}
	t.settings = *settings
	ends, err := l.client.call(request{Op: opTerminal, User: r.User})
	if err != nil {
		return err
	}
	slave := ends[1]
	r.Terminal = l.giveAway(slave)
	if t.master, err = pollable(ends[0]); err != nil {
		return err
	}
	for i, stream := range streams {
		if stream != nil {
			r.Streams[i] = r.Terminal
		}
	}
	signal.Notify(t.notified, unix.SIGWINCH)
	if !t.raw {
		settings.Lflag &^= unix.ECHO
		settings.Oflag &^= unix.OPOST
		signal.Notify(t.notified, unix.SIGTSTP)
	}
	l.terminal = t
	l.outputs = append(l.outputs, startOutput(t.master, termfilter.New(tolerant{screen}, &t.keyboard)))
	if err := unix.IoctlSetTermios(int(slave.Fd()), unix.TCSETS, settings); err != nil {
		return err
	}
	t.take()
	if streams[0] != nil {
		go t.relayKeys(l.done)
	}
	return nil
}

// pollable reopens a file so that its reads can be interrupted.
func pollable(file *os.File) (*os.File, error) {
	defer file.Close()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), file.Name()), nil
}

// tolerant swallows errors, so that a command can finish its trap after the
// user's terminal has closed.
type tolerant struct{ io.Writer }

func (t tolerant) Write(p []byte) (int, error) {
	_, _ = t.Writer.Write(p)
	return len(p), nil
}

// inForeground reports whether we may read the terminal without being stopped.
func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetUint32(t.user, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

func (t *terminal) relayKeys(done <-chan struct{}) {
	const sliceMillis = 50
	keys := make([]byte, 4096)
	for {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(t.user), Events: unix.POLLIN}}, sliceMillis)
		select {
		case <-done:
			return
		default:
		}
		if ready <= 0 {
			continue
		} else if !t.inForeground() {
			time.Sleep(sliceMillis * time.Millisecond)
			continue
		}
		n, err := unix.Read(t.user, keys)
		switch {
		case n > 0:
			_, _ = t.keyboard.Write(keys[:n])
			_, _ = t.master.Write(keys[:n])
		case err == unix.EINTR || err == unix.EAGAIN:
		case !term.IsTerminal(t.user):
			// It has closed, and no SIGHUP comes unless it is our controlling one.
			t.notified <- unix.SIGHUP
			return
		case err == nil:
			_, _ = t.master.Write([]byte{t.settings.Cc[unix.VEOF]})
		default:
			return
		}
	}
}

func (t *terminal) take() {
	if t.raw {
		_, _ = term.MakeRaw(t.user)
	}
	t.resize()
}

func (t *terminal) restore() {
	if t.raw {
		_ = unix.IoctlSetTermios(t.user, unix.TCSETS, &t.settings)
	}
}

func (t *terminal) release() {
	if t != nil {
		signal.Stop(t.notified)
		t.restore()
	}
}

func (t *terminal) resize() {
	size, sizeErr := unix.IoctlGetWinsize(t.user, unix.TIOCGWINSZ)
	if master, err := t.master.SyscallConn(); err == nil && sizeErr == nil {
		_ = master.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) })
	}
}

func (t *terminal) signals() <-chan os.Signal {
	if t == nil {
		return nil
	}
	return t.notified
}

func (t *terminal) handle(s os.Signal, forward func(os.Signal)) {
	if s == unix.SIGWINCH {
		t.resize()
	} else {
		forward(s)
	}
}

// suspend stops our job because the command has stopped, and returns when the
// user's shell resumes it.
func (t *terminal) suspend() {
	if t == nil {
		return
	}
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, unix.SIGCONT)
	defer signal.Stop(resumed)
	t.restore()
	if t.raw {
		_ = unix.Kill(0, unix.SIGTSTP)
	} else {
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP) // we catch SIGTSTP, which reached the rest of the job
	}
	select {
	case <-resumed:
	case <-time.After(200 * time.Millisecond): // without a shell to resume us, the kernel does not stop us
	}
	t.take()
}
