package dabs

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/task"
)

func (a *app) tasksCommand() *cobra.Command {
	var all bool
	cmd := a.command("tasks [flags]", "List this repository's tasks, those that need you first", func([]string) error { return a.listTasks(all) })
	cmd.Long = "A task is preparing, working, waiting (for an answer), done (with its turn), exited or stopped."
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list the tasks of every repository")
	return a.JSONFlag(cmd, "print an array of tasks")
}

func scopeOf(all bool) task.Scope {
	if all {
		return task.All
	}
	return task.Here
}

func (a *app) listTasks(all bool) error {
	tasks, err := a.tasks.List(a.Ctx, scopeOf(all))
	if err != nil {
		return err
	}
	var summaries []task.Summary
	for _, t := range tasks {
		summaries = append(summaries, t.Summary)
	}
	if a.JSON {
		return command.WriteJSONList(a.Out, summaries)
	}
	if len(summaries) > 0 {
		_, err := io.WriteString(a.Out, taskview.List(summaries, term.Columns(a.Out), time.Now(), term.Styled(a.Out), all))
		return err
	}
	elsewhere, err := a.tasks.Glance(a.Ctx, task.All)
	if len(elsewhere) > 0 {
		a.Printf("no tasks here, and %d elsewhere: dabs tasks --all\n", len(elsewhere))
	} else {
		a.Printf("no tasks yet; start one with: dabs run claude \"what to do\"\n")
	}
	return err
}
