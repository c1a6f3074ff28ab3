package session_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"paddock/internal/driver"
	"paddock/internal/guest/screen"
	"paddock/internal/sys/capped"
	"paddock/test/faketarget"
)

var size = driver.Size{Columns: 80, Rows: 24}

const pasteOn = "\x1b[?2004h"

func report(state string) string { return "\x1b]7501;state=" + state + "\a" }

// start returns a session and the path of its status file. An agent's is never done by quiet.
func start(t *testing.T, isAgent bool) (*faketarget.Session, string) {
	t.Parallel()
	ref, command := driver.Ref{Dir: t.TempDir()}, driver.Command{Name: "it", Terminal: &size}
	if isAgent {
		command.Signs = &driver.Signs{Quiet: time.Hour}
	}
	s, err := faketarget.StartSession(ref, command)
	must(t, err)
	t.Cleanup(func() { s.Exit(0) })
	return s, filepath.Join(ref.Dir, "it.status")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, output *capped.Tail, text string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(output.String(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited for %.200q, and got %.200q", text, output)
		}
	}
}

func awaitPhase(t *testing.T, s *faketarget.Session, phase driver.Phase) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, s.Process.Watch(ctx, func(current driver.State) bool { return current.Activity.Phase != phase }))
}

func background(work func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- work() }()
	return result
}

func TestSendWaitsForTheAgentAndPastes(t *testing.T) {
	s, _ := start(t, true)
	s.Print("loading")
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := s.Process.Send(brief, "given up"); !errors.Is(err, context.DeadlineExceeded) || s.Typed.String() != "" {
		t.Fatalf("a message to an agent that is starting gave %v, and typed %q", err, s.Typed)
	}
	long := strings.Repeat("é", 100_000)
	sent := background(func() error { return s.Process.Send(t.Context(), "one\r\ntwo\x1b[201~\t"+long+"\n") })
	s.Print(pasteOn + report("idle"))
	paste := "\x1b[200~one\ntwo<U+001B>[201~\t" + long + "\x1b[201~"
	await(t, s.Typed, paste)
	s.Print("echo")
	must(t, <-sent)
	if typed := s.Typed.String(); typed != paste+"\r" {
		t.Fatalf("typed %.100q", typed)
	}
	if current, err := s.Process.State(t.Context()); err != nil || current.Activity.Phase != driver.Working {
		t.Fatalf("after Send the state is %+v (%v)", current, err)
	}
}

func TestSendEndsWithACommandThatNeverGetsReady(t *testing.T) {
	s, _ := start(t, true)
	sent := background(func() error { return s.Process.Send(t.Context(), "hello") })
	s.Exit(1)
	if err := <-sent; !errors.Is(err, driver.ErrEnded) {
		t.Fatalf("Send gave %v", err)
	}
}

func TestAMenuGetsNoEnterThatItDidNotAskFor(t *testing.T) {
	s, _ := start(t, true)
	s.Print(pasteOn + "1. Red\r\n2. Blue" + report("blocked"))
	awaitPhase(t, s, driver.Waiting)
	if err := s.Process.Send(t.Context(), "9"); err == nil || !strings.Contains(err.Error(), "did not take that answer") {
		t.Fatalf("a key that the menu ignores gave %v", err)
	}
	sent := background(func() error { return s.Process.Send(t.Context(), "2") })
	await(t, s.Typed, "2")
	s.Print(report("working"))
	must(t, <-sent)
	if typed := s.Typed.String(); typed != "92" {
		t.Fatalf("typed %q", typed)
	}
}

func TestAProbeIsAnsweredWithNobodyAttached(t *testing.T) {
	s, _ := start(t, true)
	s.Print("\x1b]7501;?\a")
	await(t, s.Typed, "\x1b]7501;?:states=")
}

func TestAFloodOfReportsIsBounded(t *testing.T) {
	s, statusPath := start(t, true)
	changes, began := 0, time.Now()
	watched := background(func() error {
		return s.Process.Watch(t.Context(), func(driver.State) bool {
			changes++
			return true
		})
	})
	for range 5000 {
		s.Print(report("working") + report("done:exit=0:msg="+strings.Repeat("PDw8", 300)))
	}
	if current, err := s.Process.State(t.Context()); err != nil || current.Exit != nil {
		t.Fatalf("reports led to the state %+v (%v)", current, err)
	}
	s.Exit(3)
	must(t, <-watched)
	if most := 4 + int(time.Since(began)/(25*time.Millisecond)); changes > most {
		t.Errorf("there were %d changes, want at most %d", changes, most)
	}
	current, err := s.Process.State(t.Context())
	if err != nil || *current.Exit != 3 || current.Lost || !strings.HasPrefix(current.Activity.Message, "<<<") {
		t.Errorf("the last state is %+v (%v)", current, err)
	}
	if info, err := os.Stat(statusPath); err != nil || info.Size() > 8<<10 {
		t.Errorf("the status file is %+v (%v)", info, err)
	}
}

// After a restart the file is as the session last wrote it, and nobody has it locked.
func TestARestartIsNoExit(t *testing.T) {
	s, statusPath := start(t, true)
	s.Print(report("blocked:msg=U3VyZT8="))
	awaitPhase(t, s, driver.Waiting)
	whole, err := os.ReadFile(statusPath)
	must(t, err)
	for message, content := range map[string][]byte{"Sure?": whole, "": whole[:40]} {
		ref := driver.Ref{Dir: t.TempDir()}
		must(t, os.WriteFile(filepath.Join(ref.Dir, "it.status"), content, 0o600))
		current, err := ref.Detached("it").State(t.Context())
		if err != nil || current.Running || !current.Lost || *current.Exit != 137 || current.Activity.Message != message {
			t.Errorf("%q gave the state %+v (%v)", content, current, err)
		}
	}
}

// The clients attach in mid-stream, and one reads nothing until the command has printed all.
func TestEveryClientEndsWithTheScreen(t *testing.T) {
	s, _ := start(t, false)
	printLines := func(from, to int) {
		for i := from; i < to; i++ {
			s.Print(fmt.Sprintf("\x1b[3%dmline %d 世界\x1b[m\r\n", i%8, i))
		}
	}
	s.Print("first\r\n")
	stuck, stuckOut := io.Pipe()
	stuckDetached := background(func() error {
		defer stuckOut.Close()
		return s.Process.Attach(t.Context(), driver.Streams{Out: stuckOut})
	})
	slow := screen.New(size, nil)
	_, err := io.CopyN(slow, stuck, 1)
	must(t, err)

	printed := background(func() error {
		printLines(0, 30000)
		return nil
	})
	quick, got := screen.New(size, nil), &capped.Tail{Limit: 1 << 16}
	detached := background(func() error { return s.Process.Attach(t.Context(), driver.Streams{Out: io.MultiWriter(quick, got)}) })
	must(t, <-printed)
	await(t, got, "line 29999")
	copied := background(func() error {
		_, err := io.Copy(slow, stuck)
		return err
	})
	printLines(30000, 30005)
	s.Exit(0)
	must(t, errors.Join(<-detached, <-stuckDetached, <-copied))
	want, err := s.Process.Screen(t.Context())
	must(t, err)
	for name, client := range map[string]*screen.Screen{"quick": quick, "slow": slow} {
		if lines := client.Preview(); !slices.Equal(lines, want.Styled) || !strings.Contains(lines[22], "line 30004") {
			t.Errorf("the %s client shows %q, want %q", name, lines, want.Styled)
		}
	}
}

func TestTurningALogIntoTextCanBeInterrupted(t *testing.T) {
	s, _ := start(t, false)
	s.Print("some text\r\n")
	s.Exit(0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Process.Log(ctx, io.Discard, false); !errors.Is(err, context.Canceled) {
		t.Errorf("Log gave %v", err)
	}
}
