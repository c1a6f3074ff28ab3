package conformance

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/internal/driver"
)

// onTerminal starts a script as a detached command on a terminal, and finds it again as a later client would.
func (s subject) onTerminal(text string, signs *driver.Signs) driver.Process {
	s.Helper()
	s.spec.Detachable = true
	box, command := s.boot(), script(text)
	command.Terminal, command.Signs = &driver.Size{Columns: 80, Rows: 24}, signs
	s.detach(box, "task", command)
	s.must(box.Detach())
	box.Close()
	return s.driver.Process(s.spec.Ref, "task")
}

func (s subject) expectLost(p driver.Process, want bool) {
	s.Helper()
	current, err := p.State(s.Context())
	if err != nil || current.Lost != want || !want && current.Ended.IsZero() {
		s.Fatalf("the state is %+v (%v), want one with Lost %v", current, err, want)
	}
}

// awaitScreen returns the first screen that shows the text.
func (s subject) awaitScreen(p driver.Process, text string) (shown driver.Screen) {
	s.Helper()
	lines := newTranscript()
	s.await(lines, text, func() {
		var err error
		shown, err = p.Screen(s.Context())
		s.must(err)
		_, _ = io.WriteString(lines, strings.Join(shown.Lines, "\n"))
	})
	return shown
}

// expectTurnEnd watches until the command is no longer working.
func (s subject) expectTurnEnd(p driver.Process, want driver.Activity) driver.Activity {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	var got driver.Activity
	err := p.Watch(ctx, func(current driver.State) bool {
		got = current.Activity
		return got.Phase == driver.Working
	})
	want.Since = got.Since
	if err != nil || got != want || got.Since.IsZero() {
		shown, _ := p.Screen(s.Context())
		s.Fatalf("the turn ended with %+v (%v), want %+v; the screen has %q", got, err, want, shown.Lines)
	}
	return got
}

// replay attaches long after the command has drawn its screen.
func replay(s subject) {
	p := s.onTerminal(`printf 'wrong\r\033[31mright\033[m\n'; read -r line; echo "then $line"`, nil)
	shown := s.awaitScreen(p, "right")
	if shown.Lines[0] != "right" || !strings.Contains(shown.Styled[0], "31m") || shown.Size.Columns != 80 {
		s.Fatalf("the screen is %#v", shown)
	}
	output, detached := newTranscript(), make(chan error, 1)
	go func() { detached <- p.Attach(s.Context(), driver.Streams{Out: output}) }()
	s.await(output, "right", nil)
	s.must(p.Send(s.Context(), "more"))
	s.must(<-detached)
	if got := output.String(); strings.Contains(got, "wrong") || strings.Count(got, "right") != 1 || strings.Count(got, "then more") != 1 {
		s.Fatalf("the client got %q", got)
	}
	s.expectEnd(p, 0, "right\nmore\nthen more\n")
	s.expectError("Send after the end", p.Send(s.Context(), "late"), driver.ErrEnded)
	s.must(s.driver.Stop(s.spec.Ref))
	s.expectLost(p, false)
	s.awaitScreen(p, "then more")
}

// send types to a command that is not an agent's.
func send(s subject) {
	p := s.onTerminal(`stty -echo; printf '\033]7501;state=done\007ready\n'; while read -r line; do echo "${#line}:$(echo "$line" | cut -c1-40)."; done`, nil)
	s.awaitScreen(p, "ready")
	var sending sync.WaitGroup
	for i := range 3 {
		sending.Go(func() {
			if err := p.Send(s.Context(), fmt.Sprintf("first%d\r\nsecond%[1]d\n", i)); err != nil {
				s.Error(err)
			}
		})
	}
	sending.Wait()
	for i := range 3 {
		s.awaitScreen(p, fmt.Sprintf("6:first%d.\n7:second%[1]d.", i))
	}
	s.must(p.Send(s.Context(), "\x03\x04\x1b[201~"))
	s.awaitScreen(p, ":<U+0003><U+0004><U+001B>[201~.")

	// A terminal holds only some 4000 bytes of a line. A target may refuse more, but never cut it.
	if err := p.Send(s.Context(), strings.Repeat("x", 10000)); err == nil {
		s.awaitScreen(p, "10000:xxx")
	} else if !strings.Contains(err.Error(), "break it up") {
		s.Fatal(err)
	}
	if err := p.Send(s.Context(), strings.Repeat("x", driver.MaxMessage+1)); err == nil || !strings.Contains(err.Error(), "the limit is 256 KiB") {
		s.Fatalf("a message over the limit gave %v", err)
	}
	if current, err := p.State(s.Context()); err != nil || current.Activity.Phase != driver.Working {
		s.Fatalf("a command that is not an agent's has the state %+v (%v)", current, err)
	}
}

// agentScript is idle for a moment at its start, and says again how each turn ended as the next one begins.
const agentScript = `
say() { said=$1; printf '\033]7501;state=%s\007' "$1"; }
say idle; sleep 0.2; say working; say "blocked:kind=question:msg=$(echo 'Which one?' | base64)"
while read -r line; do
	say "$said"; sleep 0.2; say working
	case $line in
	fail) say "error:msg=$(printf 'No\033[2J\nluck' | base64)" ;;
	*) say "done:msg=$(echo "Took $line" | base64)" ;;
	esac
done`

func agent(s subject) {
	p := s.onTerminal(agentScript, &driver.Signs{Prompted: true, Quiet: time.Minute})
	asked := s.expectTurnEnd(p, driver.Activity{Phase: driver.Waiting, Message: "Which one?"})
	s.must(p.Send(s.Context(), "the red"))
	answered := s.expectTurnEnd(p, driver.Activity{Phase: driver.Done, Message: "Took the red"})
	if !answered.Since.After(asked.Since) {
		s.Fatalf("it asked at %v, and was done at %v", asked.Since, answered.Since)
	}
	s.must(p.Send(s.Context(), "fail"))
	failed := s.expectTurnEnd(p, driver.Activity{Phase: driver.Done, Message: "No<U+001B>[2J luck", Failed: true})

	brief, cancel := context.WithTimeout(s.Context(), 50*time.Millisecond)
	defer cancel()
	s.expectError("a Watch that is cancelled", p.Watch(brief, func(driver.State) bool { return true }), context.DeadlineExceeded)

	var last driver.State
	stop := sync.OnceFunc(func() { s.must(s.driver.Stop(s.spec.Ref)) })
	s.must(p.Watch(s.Context(), func(current driver.State) bool {
		last = current
		stop()
		return true
	}))
	if last.Exit == nil || !last.Lost || last.Activity != failed {
		s.Fatalf("the box's end left the state %+v", last)
	}
}

// A flood is endless input, which counts its reads.
type flood struct{ reads atomic.Int64 }

func (f *flood) Read(buffer []byte) (int, error) {
	f.reads.Add(1)
	return copy(buffer, strings.Repeat("x", len(buffer))), nil
}

// unreadKeys detaches a client whose keys have filled every buffer on their way.
func unreadKeys(s subject) {
	p := s.onTerminal(`stty raw -echo; echo ready; exec sleep 600`, nil)
	s.awaitScreen(p, "ready")
	ctx, leave := context.WithCancel(s.Context())
	defer leave()
	keys, detached := &flood{}, make(chan error, 1)
	go func() { detached <- p.Attach(ctx, driver.Streams{In: keys}) }()
	for reads := int64(0); reads == 0 || reads != keys.reads.Load(); time.Sleep(200 * time.Millisecond) {
		reads = keys.reads.Load()
	}
	leave()
	select {
	case err := <-detached:
		s.expectError("a client that leaves", err, context.Canceled)
	case <-time.After(time.Minute):
		s.Fatal("the client is still attached")
	}
	s.awaitScreen(p, "ready")
}
