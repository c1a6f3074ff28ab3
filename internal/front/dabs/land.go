package dabs

import (
	"errors"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/query"
	"paddock/internal/change/land"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
)

type landFlags struct {
	squash land.Squash
	yes    bool
}

func (a *app) landCommand() *cobra.Command {
	var f landFlags
	cmd := a.command("land [flags] <node>", "Merge the work of a task, worktree or copy into its origin", func(args []string) error { return a.land(args[0], f) })
	cmd.Long = "Uncommitted changes land too. On a conflict, or over your own uncommitted edits, nothing changes.\n" +
		"A box stands for the place under it. The place stays until you remove it.\n" +
		"A task is stopped once it has landed, unless it is still working or waiting."
	cmd.Example = "  dabs worktrees diff api\n  dabs land api --squash"
	cmd.Flags().BoolVar(&f.squash.Wanted, "squash", false, "make one commit of a worktree's work")
	cmd.Flags().StringVarP(&f.squash.Message, "message", "m", "", "squash, with this `text` as the commit's message")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "answer the question")
	return a.JSONFlag(cmd, "describe what landed as JSON")
}

func (a *app) land(handle string, f landFlags) error {
	a.CatchSignals()
	a.engine.Remover.Repair()
	proposal, err := a.engine.Places.ReviewToLand(a.Ctx, handle)
	if err != nil {
		return err
	}
	defer proposal.Close()
	id, onto := proposal.Place.ID, term.Tilde(proposal.Onto)
	landing, err := proposal.Prepare(a.Ctx, f.squash)
	if errors.Is(err, land.ErrNothingToLand) {
		proposal.Files = nil
		if a.JSON {
			return command.WriteJSON(a.Out, query.ReviewOf(proposal, f.squash))
		}
		if work := proposal.Work; work != nil && work.State != place.NoDiff {
			a.Printf("nothing to land: a merge would not change %s, but %s still holds work (%s)\n", onto, id, box.DescribeWork(work))
		} else {
			a.Printf("nothing to land: %s has all the work of %s\n", onto, id)
		}
		return nil
	} else if err != nil {
		return err
	}
	if err := printSummary(a.Ctx, a.Err, proposal, f.squash); err != nil {
		return err
	}
	a.warnIfUnfinished(proposal.Place)
	switch {
	case f.yes:
	case !a.Interactive():
		return errors.New("nothing was landed: add --yes to confirm")
	case !a.Confirm("Land " + id + " on " + onto + "?"):
		return errors.Join(errors.New("nothing was landed"), a.Ctx.Err())
	}
	if err := proposal.Land(a.Ctx, landing); err != nil {
		return err
	}
	if proposal.Place.Task != nil {
		a.stopLanded(proposal.Place)
	}
	next := "remove it with: dabs rm " + id + " -y"
	if len(proposal.Work.Beyond()) > 0 {
		next = "see what it still holds with: dabs rm " + id + " --dry"
	}
	return command.Result(a.Frame, query.ReviewOf(proposal, f.squash), "%s landed on %s; %s\n", id, onto, next)
}

// warnIfUnfinished tells of a task whose work may be half done.
func (a *app) warnIfUnfinished(place node.Node) {
	if place.Task == nil {
		return
	}
	if status := a.engine.Inventory.Standing(a.Ctx, place).Status; status == box.Working || status == box.Waiting {
		a.Logf("warning: %s is still %s, so this may be only a part of its work", place.ID, status)
	}
}

// stopLanded only warns of a failure, as the landing is done.
func (a *app) stopLanded(task node.Node) {
	standing, err := a.engine.Remover.StopLanded(a.Ctx, task)
	switch {
	case err != nil:
		a.Logf("warning: %s cannot be stopped: %v", task.ID, err)
	case standing.Status == box.Stopped:
		a.Logf("%s is stopped; to go on with it: dabs resume %[1]s", task.ID)
	default:
		a.Logf("%s goes on, as it is %s; to end it: dabs stop %[1]s", task.ID, standing.Status)
	}
}
