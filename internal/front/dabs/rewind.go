package dabs

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/checkpoint"
)

// rewindResult is what `dabs rewind --json` prints.
type rewindResult struct {
	// ID is the checkpoint that it went to, and Undo the one from before, if anything changed.
	ID   string `json:"id"`
	Undo string `json:"undo,omitempty"`
	// Files were written or deleted.
	Files []string `json:"files"`
}

func (a *app) rewindCommand() *cobra.Command {
	var yes bool
	cmd := a.command("rewind [flags] <node> [checkpoint]", "Take a task's files and commits back to a checkpoint", func(args []string) error {
		if len(args) == 1 {
			return a.rewind(args[0], "", yes)
		}
		return a.rewind(args[0], args[1], yes)
	})
	cmd.Long = "By default that is the newest one that differs from now. What is there now is saved first,\n" +
		"so a second rewind undoes the first. The task may be running. Ignored files stay as they are."
	cmd.Example = "  dabs rewind vat\n  dabs rewind vat 2 --yes"
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "answer the question")
	return a.JSONFlag(cmd, "describe the rewind as JSON")
}

func (a *app) rewind(handle, id string, yes bool) error {
	a.CatchSignals()
	a.engine.Remover.Repair()
	n, err := a.engine.Places.Find(handle)
	if err != nil {
		return err
	}
	var plan *checkpoint.Rewind
	finished := a.sayIfSlow("reading the files of %s", n.ID)
	err = a.engine.Places.WithCheckpoints(a.Ctx, n, func(store *checkpoint.Store) (err error) {
		plan, err = store.PlanRewind(a.Ctx, id)
		return err
	})
	finished()
	if err != nil {
		return err
	}
	id = plan.To.ID
	if len(plan.Staying) > 0 {
		a.Logf("these stay as they are, since they are too large to save or cannot be read: %s", term.Line(place.FirstFew(plan.Staying)))
	}
	if plan.ChangesNothing() {
		return command.Result(a.Frame, rewindResult{ID: id, Files: []string{}}, "%s is at checkpoint %s already\n", n.ID, id)
	}
	a.printRewind(n, plan)
	switch {
	case yes:
	case !a.Interactive():
		return errors.New("nothing was changed: add --yes to confirm")
	case !a.Confirm("Rewind " + n.ID + " to checkpoint " + id + "?"):
		return errors.Join(errors.New("nothing was changed"), a.Ctx.Err())
	}
	finished = a.sayIfSlow("rewinding %s", n.ID)
	done, err := a.engine.Places.Rewind(a.Ctx, n, id)
	finished()
	if err != nil {
		return err
	}
	result := rewindResult{ID: id, Undo: done.Undo.ID, Files: git.Paths(done.Files)}
	return command.Result(a.Frame, result, "%s is at checkpoint %s; to undo it: dabs rewind %[1]s %[3]s\n", n.ID, id, result.Undo)
}

// printRewind says what a rewind would change.
func (a *app) printRewind(n node.Node, plan *checkpoint.Rewind) {
	const mostListed = 20
	var rows [][]string
	if from, to := plan.From.StandsOn(), plan.To.StandsOn(); from != to {
		rows = append(rows, []string{"commit", shortCommit(from) + " becomes " + shortCommit(to)})
	}
	if plan.From.Merging != "" && plan.To.Merging == "" {
		rows = append(rows, []string{"end", "the merge in progress"})
	}
	for _, d := range plan.Files[:min(len(plan.Files), mostListed)] {
		verb := "restore"
		if d.New.Mode == git.Absent {
			verb = "delete"
		}
		rows = append(rows, []string{verb, term.Quote(d.Path)})
	}
	if len(plan.Files) > mostListed {
		rows = append(rows, []string{"...", fmt.Sprintf("%d more files", len(plan.Files)-mostListed)})
	}
	to := plan.To
	printSection(a.Err, fmt.Sprintf("Back to checkpoint %s (%s, %s):", to.ID, to.Reason, to.Time.Local().Format(time.DateTime)), rows)
	a.noteLeftOut(to)
	if n.Task != nil && a.engine.Inventory.Standing(a.Ctx, n).Status == box.Working {
		a.Logf("warning: %s is still working, and is not told of this: use dabs send or dabs stop", n.ID)
	}
}
