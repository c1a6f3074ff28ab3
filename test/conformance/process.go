package conformance

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"paddock/internal/driver"
	"paddock/internal/sys/capped"
)

func (s subject) detach(box driver.Box, name string, command driver.Command) driver.Process {
	s.Helper()
	command.Name = name
	started, err := box.Start(command, driver.Streams{})
	s.must(err)
	return started
}

func (s subject) expectError(what string, got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("%s gave %v, want %v", what, got, want)
	}
}

func (s subject) expectStatus(p driver.Process, want int) {
	s.Helper()
	status, err := p.Wait(s.Context())
	current, stateErr := p.State(s.Context())
	if err != nil || stateErr != nil || status != want || current.Exit == nil || *current.Exit != want {
		s.Fatalf("status %d (%v) and state %+v (%v), want %d", status, err, current, stateErr, want)
	}
}

// expectEnd reads the log without following it, as it must be whole once there is a status.
func (s subject) expectEnd(p driver.Process, wantStatus int, wantLog string) {
	s.Helper()
	s.expectStatus(p, wantStatus)
	var log strings.Builder
	if err := p.Log(s.Context(), &log, false); err != nil || log.String() != wantLog {
		s.Fatalf("the log holds %q (%v), want %q", &log, err, wantLog)
	}
}

// A transcript is output that a check can wait for.
type transcript struct{ capped.Tail }

func newTranscript() *transcript { return &transcript{capped.Tail{Limit: 1 << 16}} }

// await calls poke, if it is not nil, until the text has come.
func (s subject) await(output *transcript, text string, poke func()) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(output.String(), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited for %q, and got %q", text, output)
		}
		if poke != nil {
			poke()
		}
	}
}

// typist returns a poke that types a line. An engine passes a new size on a moment late.
func typist(keys io.Writer, line string) func() {
	return func() { _, _ = io.WriteString(keys, line+"\r") }
}

// terminalScript answers each line, with the size of its terminal.
const terminalScript = `while read -r line; do [ "$line" = quit ] && exit 7; echo "got $line at $(stty size)"; done`

func foregroundProcess(s subject) {
	box := s.boot()
	input, keys := io.Pipe()
	defer keys.Close()
	output, command := newTranscript(), script(terminalScript)
	command.Terminal = &driver.Size{Columns: 80, Rows: 24}
	p, err := box.Start(command, driver.Streams{In: input, Out: output, Err: output})
	s.must(err)
	s.await(output, "got a at 24 80", typist(keys, "a"))
	s.must(p.Resize(driver.Size{Columns: 100, Rows: 30}))
	s.await(output, "got b at 30 100", typist(keys, "b"))
	if current, err := p.State(s.Context()); err != nil || !current.Running || current.Exit != nil {
		s.Fatalf("a running command has the state %+v (%v)", current, err)
	}
	s.expectError("Attach", p.Attach(s.Context(), driver.Streams{}), driver.ErrForeground)
	s.expectError("Log", p.Log(s.Context(), io.Discard, false), driver.ErrForeground)
	s.must(p.Signal(syscall.SIGTERM))
	s.expectStatus(p, 143)
	s.expectError("Signal after the end", p.Signal(syscall.SIGTERM), driver.ErrEnded)
}

func detachedProcess(s subject) {
	s.spec.Detachable = true
	box := s.boot()
	find := func(name string) driver.Process { return s.driver.Process(s.spec.Ref, name) }
	for _, size := range []*driver.Size{nil, {Columns: 80, Rows: 24}} {
		var failure *driver.StartError
		_, err := box.Start(driver.Command{Name: "absent", Argv: []string{"/absent"}, Terminal: size}, driver.Streams{})
		if !errors.As(err, &failure) || failure.Status != 127 {
			s.Fatalf("a missing program gave %v, want a start error with status 127", err)
		}
	}
	_, err := find("absent").State(s.Context())
	s.expectError("a command that never started", err, driver.ErrNotFound)

	s.detach(box, "fails", script("echo out; exit 3"))
	s.detach(box, "waits", script("trap 'echo bye; exit 5' TERM; echo ready; while :; do sleep 0.05 & wait; done"))
	s.detach(box, "cut", script("echo ready; exec sleep 600"))
	if _, err := box.Start(driver.Command{Name: "fails", Argv: []string{"true"}}, driver.Streams{}); err == nil || !strings.Contains(err.Error(), "another name") {
		s.Fatalf("a name that is taken gave %v", err)
	}
	s.must(box.Detach())
	box.Close()
	s.expectEnd(find("fails"), 3, "out\n")

	waits, followed, ended := find("waits"), newTranscript(), make(chan error, 1)
	go func() { ended <- waits.Log(s.Context(), followed, true) }()
	s.await(followed, "ready\n", nil)
	s.expectError("Resize", waits.Resize(driver.Size{Columns: 1, Rows: 1}), driver.ErrNoTerminal)
	brief, cancel := context.WithTimeout(s.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = waits.Wait(brief)
	s.expectError("a Wait that is cancelled", err, context.DeadlineExceeded)
	s.must(waits.Signal(syscall.SIGTERM))
	s.must(<-ended)
	s.await(followed, "ready\nbye\n", nil)
	s.expectError("Signal after the end", waits.Signal(syscall.SIGTERM), driver.ErrEnded)

	logged := newTranscript()
	s.await(logged, "ready", func() { s.must(find("cut").Log(s.Context(), logged, false)) })
	s.must(s.driver.Stop(s.spec.Ref))
	s.expectEnd(find("fails"), 3, "out\n")
	s.expectEnd(waits, 5, "ready\nbye\n")
	s.expectStatus(find("cut"), 137)
	s.expectLost(find("fails"), false)
	s.expectLost(find("cut"), true)
}

// attachLater has clients come and go, after the one that started the command has left.
func attachLater(s subject) {
	s.spec.Detachable = true
	box, command := s.boot(), script(terminalScript)
	command.Terminal = &driver.Size{Columns: 80, Rows: 24}
	s.detach(box, "task", command)
	s.must(box.Detach())
	box.Close()
	p := s.driver.Process(s.spec.Ref, "task")
	attach := func(ctx context.Context, streams driver.Streams) <-chan error {
		detached := make(chan error, 1)
		go func() { detached <- p.Attach(ctx, streams) }()
		return detached
	}

	input, firstKeys := io.Pipe()
	defer firstKeys.Close()
	ctx, leave := context.WithCancel(s.Context())
	defer leave()
	first := newTranscript()
	firstDetached := attach(ctx, driver.Streams{In: input, Out: first})
	s.await(first, "got a at 24 80", typist(firstKeys, "a"))
	s.must(p.Resize(driver.Size{Columns: 90, Rows: 25}))
	s.await(first, "got b at 25 90", typist(firstKeys, "b"))

	// The second client is a terminal, and brings its size along.
	secondKeys, slave, err := pty.Open()
	s.must(err)
	defer secondKeys.Close()
	defer slave.Close()
	s.must(pty.Setsize(secondKeys, &pty.Winsize{Rows: 30, Cols: 100}))
	second := newTranscript()
	go func() { _, _ = io.Copy(second, secondKeys) }()
	secondDetached := attach(s.Context(), driver.Streams{In: slave, Out: slave})
	s.await(second, "got c at 30 100", typist(secondKeys, "c"))
	s.await(first, "got c at 30 100", nil)

	leave()
	s.expectError("a client that leaves", <-firstDetached, context.Canceled)
	s.await(second, "got <> at 30 100", typist(secondKeys, "<\x1b]52;c;?\a>"))
	typist(secondKeys, "quit")()
	s.must(<-secondDetached)
	s.expectStatus(p, 7)
	s.expectError("Attach after the end", p.Attach(s.Context(), driver.Streams{}), driver.ErrEnded)
	logged := newTranscript()
	s.must(p.Log(s.Context(), logged, true))
	s.await(logged, "got a at 24 80", nil)
}
