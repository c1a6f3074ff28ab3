package conformance

import (
	"bufio"
	"io"
	"strings"

	"github.com/creack/pty"

	"paddock/internal/driver"
)

// terminal checks each way from a command to a terminal, and that other outputs stay exact.
func terminal(s subject) {
	const (
		bold     = "\x1b[1m"
		copying  = "\x1b]52;c;aGk=\a"
		pasting  = "\x1b]52;c;?\a"
		sequence = "<" + bold + copying + pasting + ">"
	)
	box := s.boot()
	say := "printf %s '" + sequence + "'"
	s.expect(box, script(say), 0, sequence)

	master, slave, err := pty.Open()
	s.must(err)
	defer master.Close()
	defer slave.Close()
	s.must(pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 80}))
	screen := bufio.NewReader(master)
	nextShown := func() string {
		_, err := screen.ReadString('<')
		s.must(err)
		shown, err := screen.ReadString('>')
		s.must(err)
		return strings.TrimSuffix(shown, ">")
	}
	run := func(text string, streams driver.Streams) {
		if status, err := driver.Run(s.Context(), box, script(text), streams); err != nil || status != 0 {
			s.Errorf("%q: status %d, error %v", text, status, err)
			_, _ = io.WriteString(slave, "<failed><failed>")
		}
	}
	expectShown := func(way, want string) {
		if shown := nextShown(); shown != want {
			s.Errorf("%s: the terminal got %q, want %q", way, shown, want)
		}
	}

	run(say, driver.Streams{Out: slave})
	expectShown("stdout alone", bold)
	run(say+" >&2", driver.Streams{Out: io.Discard, Err: slave})
	expectShown("stderr alone", bold)

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		run(say+"; read -r line; "+say, driver.Streams{In: slave, Out: slave, Err: slave})
	}()
	expectShown("before a key press", bold)
	_, err = io.WriteString(master, "\r")
	s.must(err)
	expectShown("after a key press", bold+copying)
	<-ended
}
