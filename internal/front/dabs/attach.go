package dabs

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/task"
)

func (a *app) attachCommand() *cobra.Command {
	cmd := a.command("attach <task>", "Show a task's screen, and type on it", func(args []string) error { return a.attach(args[0]) })
	cmd.Long = driver.DetachKey + " detaches and leaves the task running, as closing the terminal does. Several may attach.\n" +
		"If the command ends, the exit status is the command's. Without a terminal, it prints the screen as text."
	return cmd
}

// attach shows a task until the user leaves or its command ends, and then says how it stands.
func (a *app) attach(name string) error {
	a.CatchSignals()
	t, err := a.tasks.Find(a.Ctx, name)
	if err != nil {
		return err
	}
	if t.Status == box.Preparing {
		a.Notef("%s is preparing; its screen follows", t.Name)
	}
	if err := t.AwaitPrepared(a.Ctx); err != nil {
		return err
	}
	process, err := t.Process()
	if err != nil {
		return fmt.Errorf("%w, or read what it printed with dabs logs %s", err, t.Name)
	}
	if err := a.AttachTo(t.Name, process); err != nil {
		return err
	}
	// A signal may be what detached us.
	t.Refresh(context.WithoutCancel(a.Ctx))
	a.Notef("%s\n%s", taskview.Sentence(t.Name, t.Standing), nextSteps(t, term.Columns(a.Err)))
	if t.Status == box.Exited && t.Exit != nil {
		return command.Exit(*t.Exit)
	}
	return nil
}

// nextSteps are the commands that follow on an attach, on one line if they fit.
func nextSteps(t *task.Task, width int) string {
	first, second := "come back: dabs attach "+t.Name, "see all: dabs top"
	switch t.Status {
	case box.Done:
		second = "review: dabs diff " + t.Name
	case box.Exited, box.Stopped:
		first, second = "review: dabs diff "+t.Name, "continue: dabs resume "+t.Name
	}
	if line := first + "; " + second; len(line) <= width {
		return line
	}
	return first + "\n" + second
}
