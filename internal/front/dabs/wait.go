package dabs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/command"
	"paddock/internal/front/taskview"
	"paddock/internal/task"
)

func (a *app) waitCommand() *cobra.Command {
	var first bool
	var timeout time.Duration
	cmd := a.command("wait [flags] [task...]", "Wait until tasks are no longer preparing or working", func(args []string) error { return a.wait(args, first, timeout) })
	cmd.Long = "Without names it waits for this repository's tasks, apart from the stopped ones.\n" +
		"After dabs send, it returns when that turn is over. It prints how each task stands.\n" +
		"The exit status is that of the first command that failed, or 124 when the time is up."
	cmd.Example = "  dabs wait vat --timeout 10m\n  dabs wait --any"
	cmd.Flags().BoolVar(&first, "any", false, "return as soon as one of them is at rest")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this `duration`, such as 90s or 5m")
	return cmd
}

func (a *app) wait(names []string, first bool, timeout time.Duration) error {
	if timeout < 0 {
		return command.Usagef("--timeout takes a duration such as 90s or 5m, not %s", timeout)
	}
	ctx := a.Ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	done := a.sayIfSlow("waiting for %s; Ctrl-C ends only the wait", awaited(names, first))
	tasks, err := a.tasks.Wait(ctx, names, first)
	done()
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if err != nil && !timedOut {
		return err
	}
	if len(tasks) == 0 {
		a.Notef("no task is running here")
	}
	for _, t := range tasks {
		if timedOut || !t.Status.Busy() {
			a.Printf("%s\n", taskview.Sentence(t.Name, t.Standing))
		}
	}
	if timedOut {
		return &command.ExitError{Status: command.StatusTimedOut, Err: fmt.Errorf("gave up waiting after %s", timeout)}
	}
	return firstFailure(tasks)
}

func awaited(names []string, first bool) string {
	which := cmp.Or(strings.Join(names, ", "), "the tasks here")
	if first && len(names) != 1 {
		return "one of " + which
	}
	return which
}

func firstFailure(tasks []task.Summary) error {
	for _, t := range tasks {
		if t.Status == box.Unreachable {
			return fmt.Errorf("cannot tell whether %s has finished: wait again once its target answers", t.Name)
		}
		if t.Exit != nil && *t.Exit != 0 {
			return command.Exit(*t.Exit)
		}
	}
	return nil
}
