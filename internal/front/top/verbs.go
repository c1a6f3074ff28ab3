package top

import (
	"cmp"
	"context"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	xterm "golang.org/x/term"

	"paddock/internal/front/term"
)

// A pager that ends sooner than this was not read: it quits by itself on a short text.
const shortestReading = time.Second

func (s *session) command(ctx context.Context, v verb) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.Program, v.args...)
	cmd.Args[0] = "dabs"
	// So that it can finish its step, and give the terminal back.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// runBehind runs a verb that asks nothing, and leaves its outcome as the notice.
func (s *session) runBehind(ctx context.Context, name string, v verb) {
	s.model.notice = notice{text: v.doing + "…"}
	// A reply still arrives if the user quits at once.
	cmd := s.command(context.WithoutCancel(ctx), v)
	cmd.Stdin = strings.NewReader(v.input)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	s.behind.Add(1)
	go func() {
		output, err := cmd.CombinedOutput()
		s.behind.Done()
		outcome := notice{text: v.done}
		if err != nil {
			reason, _, _ := strings.Cut(strings.TrimPrefix(string(output), "dabs: "), "\nusage: ")
			outcome = notice{text: term.OneLine(cmp.Or(reason, err.Error())), failed: true}
		}
		s.feed.results <- func() {
			s.model.notice = outcome
			s.feed.hurry(name)
		}
	}()
}

// awaitBehind gives the verbs that still run a moment to take their input, before top ends.
func (s *session) awaitBehind() {
	ended := make(chan struct{})
	go func() {
		s.behind.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(time.Second):
	}
}

// runInFront lends the terminal to a verb.
func (s *session) runInFront(ctx context.Context, name string, v verb) error {
	s.display.leave()
	term.Printf(s.Out, "$ dabs %s %s\n", v.args[0], term.Quote(name))
	cmd := s.command(ctx, v)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.In, s.Out, s.Out
	cmd.Env = append([]string{"LESS=R"}, cmd.Environ()...) // without F, it stays up on a short diff too
	began := time.Now()
	err := cmd.Run()
	if cmd.ProcessState == nil {
		term.Printf(s.Out, "dabs: %v\n", err)
	}
	unread := v.hold == holdUnlessPaged && (!s.HasPager || time.Since(began) < shortestReading)
	if err != nil || unread || v.hold == holdAlways {
		s.awaitKey(ctx)
	}
	s.feed.hurry(name)
	if ctx.Err() != nil {
		return nil
	}
	return s.display.enter()
}

func (s *session) awaitKey(ctx context.Context) {
	before, err := xterm.MakeRaw(int(s.In.Fd()))
	if err != nil {
		return
	}
	defer func() { _ = xterm.Restore(int(s.In.Fd()), before) }()
	_, _ = s.Out.WriteString(s.model.paint(term.Faint, "Press a key to go back to the list."))
	for ctx.Err() == nil {
		if s.display.hasInput(&unix.Timeval{Usec: 200_000}) {
			_, _ = s.display.readKeys()
			break
		}
	}
	_, _ = s.Out.WriteString("\r\x1b[K")
}
