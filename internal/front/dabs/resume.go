package dabs

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/command"
	"paddock/internal/task"
)

func (a *app) resumeCommand() *cobra.Command {
	var all bool
	cmd := a.command("resume [flags] [task...]", "Boot a new box for a task, and continue its conversation", func(names []string) error { return a.resume(names, all) })
	cmd.Long = "The recipe is read again where the task was started, never from its worktree, and needs trust as before.\n" +
		"A command that is not an agent's starts again from its beginning, on the files as they are."
	cmd.Example = "  dabs resume vat\n  dabs resume --all"
	cmd.Flags().BoolVar(&all, "all", false, "resume the stopped tasks of every repository, except those that landed or ran to their end")
	return a.JSONFlag(cmd, "describe the tasks as JSON")
}

func (a *app) resume(names []string, all bool) error {
	if all == (len(names) > 0) {
		return command.Usagef("resume takes the names of tasks, or --all")
	}
	a.CatchSignals()
	a.engine.Remover.Repair()
	tasks, err := a.findTasks(names)
	if all {
		tasks, err = a.tasks.Unfinished(a.Ctx)
	}
	if err != nil {
		return err
	}
	if len(tasks) == 0 {
		a.Notef("no task needs resuming")
	}
	a.note = unrepeated(a.note)
	wasRunning := false
	return a.changeTasks(tasks, func(name string) (*task.Task, error) {
		start, done := a.taskStart()
		defer done()
		t, err := a.tasks.Resume(a.Ctx, name, start)
		if wasRunning = errors.Is(err, box.ErrRunning); err != nil && !wasRunning {
			return nil, fmt.Errorf("cannot resume %s: %w", name, err)
		}
		return t, nil
	}, func(t *task.Task) {
		what := "is running its command again, from the beginning"
		if wasRunning {
			what = "is already running"
		} else if t.IsAgent() {
			what = "is resumed"
		}
		a.Printf("%s %s; watch it with: dabs attach %[1]s\n", t.Name, what)
	})
}
