package dim

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/dim/workspace"
	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
	"paddock/internal/task"
)

// withRun is withWorkspace for a command that needs the detached run.
func (a *app) withRun(use func(w *workspace.Workspace, run *workspace.Run, rest []string) error) func([]string) error {
	return a.withWorkspace(func(w *workspace.Workspace, rest []string) error {
		run, err := a.workspaces.FindRun(a.Ctx, w)
		if err != nil {
			return err
		}
		return use(w, run, rest)
	})
}

func (a *app) attachCommand() *cobra.Command {
	cmd := a.Command("attach WORKSPACE", "Show the terminal of a detached run, and type on it",
		a.withRun(func(w *workspace.Workspace, run *workspace.Run, _ []string) error {
			if run.Status == box.Stopped {
				return errEnded(w, run)
			}
			if !run.HasEnded() {
				a.ensureController()
			}
			if err := a.AttachTo(w.Name, run.Process); err != nil {
				return err
			}
			return a.reportRun(w)
		}))
	cmd.Long = driver.DetachKey + " detaches, and so does closing the terminal. If the command ends, dim exits with its status.\n" +
		"Without a terminal, it prints the screen as text."
	return cmd
}

func (a *app) sendCommand() *cobra.Command {
	cmd := a.Command("send WORKSPACE TEXT...", "Type a message and Enter on the terminal of a detached run",
		a.withRun(func(w *workspace.Workspace, run *workspace.Run, words []string) error {
			if run.HasEnded() {
				return errEnded(w, run)
			}
			text, err := a.ReadMessage(words)
			if err != nil {
				return err
			}
			if err := task.CheckMessage(text); err != nil {
				return refusal.Wrap(err)
			}
			a.ensureController()
			return run.Process.Send(a.Ctx, text)
		}))
	cmd.Long = "If an agent is still starting, it waits until that can read. A text of - is read from stdin."
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func errEnded(w *workspace.Workspace, run *workspace.Run) error {
	return refusal.New("%s in workspace %s is over (%s): see `dim workspace logs --run %[2]s`, or start another with `dim run --detach`",
		run.Command, w.Name, taskview.Status(run.Standing))
}

// reportRun says how a run stands after it was watched, and passes on the status of one that has exited.
func (a *app) reportRun(w *workspace.Workspace) error {
	run, err := a.workspaces.FindRun(context.WithoutCancel(a.Ctx), w)
	switch {
	case err != nil:
		return err
	case run.Status == box.Stopped:
		return fmt.Errorf("workspace %s was stopped while %s ran", w.Name, run.Command)
	case run.Exit != nil:
		a.Logf("%s exited with status %d", run.Command, *run.Exit)
		return command.Exit(*run.Exit)
	}
	a.Notef("%s\ncome back: dim attach %s", taskview.Sentence(w.Name, run.Standing), w.Name)
	return nil
}

func (a *app) printRunLog(w *workspace.Workspace, follow bool) error {
	run, err := a.workspaces.FindRun(a.Ctx, w)
	if err != nil {
		return err
	}
	err = run.Process.Log(a.Ctx, term.Safe(a.Out), follow)
	if errors.Is(err, driver.ErrNotFound) {
		return refusal.NotFound("the output of %s is gone, as the trash does not keep it: `dim workspace show %s` has its status", run.Command, w.Name)
	}
	if err != nil || !follow {
		return err
	}
	if _, err := run.Process.Wait(a.Ctx); err != nil {
		return err
	}
	return a.reportRun(w)
}
