package dabs

import (
	"errors"

	"github.com/spf13/cobra"

	"paddock/internal/task"
)

func (a *app) stopCommand() *cobra.Command {
	cmd := a.command("stop [flags] <task...>", "End a task's box, and keep its files, log and conversation", a.stop)
	cmd.Long = "Its processes get ten seconds to end. What they wrote outside the worktree and the recipe's mounts is gone."
	return a.JSONFlag(cmd, "describe the tasks as JSON")
}

func (a *app) stop(names []string) error {
	a.engine.Remover.Repair()
	tasks, err := a.findTasks(names)
	if err != nil {
		return err
	}
	return a.changeTasks(tasks, func(name string) (*task.Task, error) {
		done := a.sayIfSlow("stopping %s; its processes have ten seconds to end", name)
		defer done()
		return a.tasks.Stop(a.Ctx, name)
	}, func(t *task.Task) {
		if t.IsGone {
			a.Printf("%s %s\n", t.Name, t.Message)
		} else {
			a.Printf("%s is stopped; continue it with: dabs resume %[1]s\n", t.Name)
		}
	})
}

// findTasks finds all or none, so that a mistyped name changes nothing.
func (a *app) findTasks(names []string) (tasks []*task.Task, err error) {
	for _, name := range names {
		t, err := a.tasks.Find(a.Ctx, name)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

// changeTasks goes on after a failure, and reports each task that it changed.
func (a *app) changeTasks(tasks []*task.Task, change func(name string) (*task.Task, error), report func(*task.Task)) error {
	var changed []*task.Task
	var failures []error
	for _, t := range tasks {
		if a.Ctx.Err() != nil {
			return a.Ctx.Err()
		}
		after, err := change(t.Name)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		changed = append(changed, after)
		if !a.JSON {
			report(after)
		}
	}
	if a.JSON {
		failures = append(failures, a.writeTasks(changed, true))
	}
	return errors.Join(failures...)
}
