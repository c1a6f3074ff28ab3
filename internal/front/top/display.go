package top

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"paddock/internal/driver"
)

const (
	// The other screen, no cursor, no wrapping, and marked pastes, so that one is never taken for commands.
	enterModes = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
	leaveModes = "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// A display is the user's terminal. It reads only when asked to, so that a command
// which borrows the terminal gets every key.
type display struct {
	in, out *os.File
	before  *xterm.State
	painted []string // the rows as they are on the screen
	pending []byte   // input that is not yet a whole key
}

func (d *display) enter() (err error) {
	if d.before, err = xterm.MakeRaw(int(d.in.Fd())); err != nil {
		return err
	}
	d.painted, d.pending = nil, nil
	_, err = d.out.WriteString(enterModes)
	return err
}

func (d *display) leave() {
	if d.before == nil {
		return
	}
	_, _ = d.out.WriteString(leaveModes)
	_ = xterm.Restore(int(d.in.Fd()), d.before)
	d.before = nil
}

func (d *display) size() (width, height int) {
	width, height, err := xterm.GetSize(int(d.out.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// paint writes the rows that have changed, and so nothing while nothing happens.
func (d *display) paint(rows []string) {
	var out strings.Builder
	for i, row := range rows {
		if i >= len(d.painted) || d.painted[i] != row {
			fmt.Fprintf(&out, "\x1b[%dH\x1b[2K%s", i+1, row)
		}
	}
	d.painted = rows
	if out.Len() > 0 {
		// A terminal that can shows the frame all at once.
		_, _ = d.out.WriteString("\x1b[?2026h" + out.String() + "\x1b[?2026l")
	}
}

// hasInput waits for input, without end if the timeout is nil. It uses select, since
// macOS has no poll for terminals. A failure counts as input, which a read then reports.
func (d *display) hasInput(timeout *unix.Timeval) bool {
	fd := int(d.in.Fd())
	for {
		var readable unix.FdSet
		readable.Set(fd)
		ready, err := unix.Select(fd+1, &readable, nil, nil, timeout)
		if !errors.Is(err, unix.EINTR) {
			return ready != 0
		}
	}
}

// watchInput says on the first channel that there may be input, and looks again when told to on the second.
func (d *display) watchInput() (<-chan struct{}, chan<- struct{}) {
	ready, again := make(chan struct{}, 1), make(chan struct{}, 1)
	go func() {
		for more := true; more; _, more = <-again {
			d.hasInput(nil)
			ready <- struct{}{}
		}
	}()
	return ready, again
}

// readKeys returns the keys that are waiting, or io.EOF once the terminal has closed.
func (d *display) readKeys() (keys []key, err error) {
	if !d.hasInput(&unix.Timeval{}) {
		return nil, nil // a command has taken it
	}
	var buffer [4096]byte
	n, err := d.in.Read(buffer[:])
	if err != nil {
		return nil, io.EOF
	}
	d.pending = append(d.pending, buffer[:n]...)
	// Of a paste that is too long to send, enough is kept for that to be said.
	if kept := driver.MaxMessage + len(buffer); len(d.pending) > kept+2*len(buffer) {
		d.pending = slices.Delete(d.pending, kept, kept+len(buffer))
	}
	for len(d.pending) > 0 {
		k, taken := nextKey(d.pending)
		if taken == 0 {
			break
		}
		keys, d.pending = append(keys, k), d.pending[taken:]
	}
	return keys, nil
}
