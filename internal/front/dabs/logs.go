package dabs

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := a.command("logs [flags] <node>", "Print what a task, or a detached command, has printed", func(args []string) error { return a.logs(args[0], follow) })
	cmd.Long = "A task's log is plain text. It goes on across resumes, and can be read while the task is in the trash."
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the command ends, and exit with its status")
	return cmd
}

func (a *app) logs(handle string, follow bool) error {
	n, err := a.engine.Nodes.Find(handle)
	// The whole name of a task in the trash counts for more than the start of another's.
	if n.ID != handle {
		if entry, found := a.engine.Trash.FindTask(handle); found {
			a.Logf("%s is in the trash; bring it back with: dabs restore %s", entry.Name, entry.ID)
			return box.WriteKeptLogs(entry.Dir, term.Safe(a.Out), "")
		}
	}
	if err != nil {
		return err
	}
	if n.Task != nil || n.OfTask {
		return a.taskLog(n.Name(), follow)
	}
	detached := a.engine.Targets.Detached(n)
	err = detached.Log(a.Ctx, term.Safe(a.Out), follow)
	if errors.Is(err, driver.ErrNotFound) {
		return fmt.Errorf("%s has no log: only a box booted with --detach has one, and rm --keep deletes it", n.ID)
	}
	if err != nil || !follow {
		return err
	}
	status, err := detached.Wait(a.Ctx)
	if errors.Is(err, driver.ErrNoStatus) {
		a.Logf("%v", err)
		return nil
	}
	if err != nil {
		return err
	}
	a.Logf("the command ended with status %d", status)
	return command.Exit(status)
}

func (a *app) taskLog(name string, follow bool) error {
	t, err := a.tasks.Find(a.Ctx, name)
	if err != nil {
		return err
	}
	if !follow {
		return t.Log(a.Ctx, term.Safe(a.Out), false)
	}
	if err := t.AwaitPrepared(a.Ctx); err != nil {
		return err
	}
	if err := t.Log(a.Ctx, term.Safe(a.Out), true); err != nil {
		return err
	}
	return a.reportEnd(t)
}
