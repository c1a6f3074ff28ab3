// Package top is the live, full-screen list of tasks.
//
// It decides nothing itself. A key runs a command of dabs as a child, so each has
// its own checks and questions, and Ctrl-C ends that command and not the list.
// It draws whole rows of text, which needs no library that every boot would have to start.
package top

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"paddock/internal/front/term"
	"paddock/internal/task"
)

// keyHelp explains the keys, for help.
const keyHelp = `Up, Down   select a task; also j, k, PgUp, PgDn, Home and End
Enter      attach; detaching comes back to the list
r          reply, without attaching
d          show its diff
a          allow a host that it was denied
t          run its checks; f sends their failure to its agent
s          sync: bring the base branch into it
l          land its work, after the question
x          remove it, after the question
c          continue one that has stopped or exited
q          quit; the tasks go on`

// A Config says what top shows, and where.
type Config struct {
	Tasks *task.Tasks
	Scope task.Scope
	// Title says whose tasks they are.
	Title   string
	In, Out *os.File
	// Program is the dabs that the keys run.
	Program string
	// HasPager says that a diff stays up by itself.
	HasPager bool
}

type session struct {
	Config
	model   model
	feed    feed
	display display
	behind  sync.WaitGroup // the verbs that run behind the list
}

// Run shows the list until the user quits, the terminal closes or a signal ends it.
func Run(ctx context.Context, config Config) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	resized, interrupted := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	signal.Notify(interrupted, syscall.SIGINT, syscall.SIGQUIT)
	defer signal.Stop(interrupted)

	s := &session{Config: config, model: model{title: config.Title, styled: term.Styled(config.Out)}, display: display{in: config.In, out: config.Out}}
	s.feed = feed{tasks: config.Tasks, scope: config.Scope, model: &s.model, results: make(chan func()), details: map[string]detail{}}
	if err := s.display.enter(); err != nil {
		return err
	}
	defer s.awaitBehind()
	defer s.display.leave()
	input, readOn := s.display.watchInput()
	defer close(readOn)
	for {
		width, height := s.display.size()
		s.display.paint(s.model.view(width, height, time.Now()))
		select {
		case <-ctx.Done():
			return nil
		case <-interrupted:
			return nil
		case <-resized:
			s.display.painted = nil
		case <-time.After(s.feed.poll(ctx)):
		case apply := <-s.feed.results:
			apply()
		case <-input:
			if quit, err := s.takeKeys(ctx); quit || err != nil {
				return err
			}
			select {
			case <-interrupted: // it was meant for a command that had the terminal
			default:
			}
			readOn <- struct{}{}
		}
	}
}

func (s *session) takeKeys(ctx context.Context) (quit bool, _ error) {
	keys, err := s.display.readKeys()
	if err != nil {
		return true, nil
	}
	for _, k := range keys {
		switch k.name {
		case "redraw":
			s.display.painted = nil
			continue
		case "suspend":
			return false, s.suspend()
		}
		name := s.model.selected
		v, quit := s.model.press(k)
		switch {
		case quit:
			return true, nil
		case v.doing != "":
			s.runBehind(ctx, name, v)
		case v.args != nil:
			// The keys after it were typed before its question was seen, so they are dropped.
			return false, s.runInFront(ctx, name, v)
		}
	}
	return false, nil
}

func (s *session) suspend() error {
	resumed := make(chan os.Signal, 1)
	signal.Notify(resumed, syscall.SIGCONT)
	defer signal.Stop(resumed)
	s.display.leave()
	_ = syscall.Kill(0, syscall.SIGTSTP)
	select {
	case <-resumed:
	case <-time.After(200 * time.Millisecond): // without a shell to resume us, the kernel does not stop us
	}
	return s.display.enter()
}
