package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/box/node"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
)

// syncResult is what `dabs sync --json` prints.
type syncResult struct {
	Base string `json:"base"`
	// Commits counts those that came from the base.
	Commits   int      `json:"commits"`
	Conflicts []string `json:"conflicts"`
	// Told says that the agent was asked to resolve the conflicts.
	Told bool `json:"told"`
	// Undo is the checkpoint from before, if anything changed.
	Undo string `json:"undo,omitempty"`
}

func (a *app) syncCommand() *cobra.Command {
	cmd := a.command("sync [flags] <node>", "Merge the base branch into a task", func(args []string) error { return a.sync(args[0]) })
	cmd.Long = "A checkpoint is saved first, and uncommitted work stays uncommitted.\n" +
		"Conflicts are left in the files with the merge in progress, and a running agent is asked to resolve them."
	cmd.Example = "  dabs sync vat\n  dabs rewind vat"
	return a.JSONFlag(cmd, "describe the merge as JSON")
}

func (a *app) sync(handle string) error {
	a.CatchSignals()
	a.engine.Remover.Repair()
	n, err := a.engine.Places.Find(handle)
	if err != nil {
		return err
	}
	finished := a.sayIfSlow("merging the base into %s", n.ID)
	done, err := a.engine.Places.Sync(a.Ctx, n)
	finished()
	if err != nil {
		return err
	}
	result := syncResult{Base: done.Onto, Commits: done.Commits, Conflicts: append([]string{}, done.To.ConflictedPaths()...), Undo: done.Undo.ID}
	if done.Finished {
		a.Logf("the earlier merge in %s was resolved, and is now committed", n.ID)
	}
	switch {
	case done.Commits == 0:
		return command.Result(a.Frame, result, "%s has all of %s already\n", n.ID, done.Onto)
	case len(result.Conflicts) == 0:
		return command.Result(a.Frame, result, "%s now has %s (%d new commit(s)); to undo it: dabs rewind %[1]s %[4]s\n", n.ID, done.Onto, done.Commits, result.Undo)
	}
	next := "resolve them, then git add and git commit, in " + term.Tilde(n.Dir)
	if result.Told = a.tellOfConflicts(n, result); result.Told {
		next = "its agent was asked to resolve them; follow it with: dabs wait " + n.ID
	} else if n.Task != nil {
		next = "no agent was told: " + next
	}
	return command.Result(a.Frame, result, "%s conflicts with %s in %s\n%s\nto undo it: dabs rewind %[1]s %[5]s\n",
		n.ID, done.Onto, term.Line(place.FirstFew(result.Conflicts)), next, result.Undo)
}

// tellOfConflicts only warns of a failure, as the merge is there.
func (a *app) tellOfConflicts(n node.Node, result syncResult) (told bool) {
	if n.Task == nil {
		return false
	}
	t, err := a.tasks.Find(a.Ctx, n.ID)
	if err == nil {
		finished := a.sayIfSlow("waiting until %s can read the message", n.ID)
		defer finished()
		told, err = t.TellOfConflicts(a.Ctx, result.Base, result.Conflicts)
	}
	if err != nil {
		a.Logf("warning: %v", err)
	}
	return told
}
