package conformance

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"paddock/internal/driver"
)

// A console is a user's terminal. Commands show each thing to check between < and >.
type console struct {
	subject
	box           driver.Box
	master, slave *os.File
	screen        *bufio.Reader
}

func (s subject) openConsole() console {
	box := s.boot()
	master, slave, err := pty.Open()
	s.must(err)
	s.Cleanup(func() {
		_ = slave.Close()
		_ = master.Close()
	})
	s.must(pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 80}))
	return console{s, box, master, slave, bufio.NewReader(master)}
}

func (c console) run(text string, wantStatus int, streams driver.Streams) {
	ctx, cancel := context.WithTimeout(c.Context(), 2*time.Minute)
	defer cancel()
	if status, err := driver.Run(ctx, c.box, script(text), streams); err != nil || status != wantStatus {
		c.Errorf("%q: status %d, error %v; want %d", text, status, err, wantStatus)
		_, _ = io.WriteString(c.slave, "<failed><failed>") // or expectShown would wait for ever
	}
}

// start runs a script with all three streams on the terminal.
func (c console) start(text string, wantStatus int) (wait func()) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		c.run(text, wantStatus, driver.Streams{In: c.slave, Out: c.slave, Err: c.slave})
	}()
	return func() { <-ended }
}

func (c console) expectShown(when, want string) {
	c.Helper()
	_, err := c.screen.ReadString('<')
	c.must(err)
	shown, err := c.screen.ReadString('>')
	c.must(err)
	if shown := strings.TrimSuffix(shown, ">"); shown != want {
		c.Errorf("%s: the terminal got %q, want %q", when, shown, want)
	}
}

func (c console) press(keys string) {
	_, err := io.WriteString(c.master, keys)
	c.must(err)
}

// terminalFilter checks each way from a command to a terminal, and that other outputs stay exact.
func terminalFilter(s subject) {
	const (
		bold     = "\x1b[1m"
		copying  = "\x1b]52;c;aGk=\a"
		pasting  = "\x1b]52;c;?\a"
		sequence = "<" + bold + copying + pasting + ">"
		say      = "printf %s '" + sequence + "'"
	)
	c := s.openConsole()
	s.expect(c.box, script(say), 0, sequence)
	c.run(say, 0, driver.Streams{Out: c.slave})
	c.expectShown("stdout alone", bold)
	c.run(say+" >&2", 0, driver.Streams{Out: io.Discard, Err: c.slave})
	c.expectShown("stderr alone", bold)

	wait := c.start(say+"; read -r line; "+say, 0)
	c.expectShown("before a key press", bold)
	c.press("\r")
	c.expectShown("after a key press", bold+copying)
	wait()
}

// terminalSession checks that a command has a terminal which follows the user's
// size and keys, and that the user gets theirs back as it was.
func terminalSession(s subject) {
	c := s.openConsole()
	before, err := term.GetState(int(c.slave.Fd()))
	s.must(err)
	wait := c.start(`trap 'exit 7' INT
[ -t 0 ] && [ -t 1 ] && [ -t 2 ] || exit 1
for size in '24 80' '30 100'; do
	until [ "$(stty size)" = "$size" ]; do sleep 0.05; done
	echo "<$size>"
done
while :; do sleep 0.05; done`, 7)
	c.expectShown("at the start", "24 80")
	s.must(pty.Setsize(c.master, &pty.Winsize{Rows: 30, Cols: 100}))
	// The kernel tells only the processes whose controlling terminal it is.
	s.must(syscall.Kill(os.Getpid(), syscall.SIGWINCH))
	c.expectShown("after a resize", "30 100")
	c.press("\x03")
	wait()
	if after, err := term.GetState(int(c.slave.Fd())); err != nil || *after != *before {
		s.Errorf("the terminal's settings were not restored (%v)", err)
	}
}
