package dabs

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/term"
	"paddock/internal/place/checkout"
)

type landFlags struct {
	squash    checkout.Squash
	yes, json bool
}

func (a *app) landCommand() *cobra.Command {
	var f landFlags
	command := &cobra.Command{
		Use: "land [flags] <node>", Args: takes(1, 1),
		Short: "Bring a worktree's work onto its base branch, or a copy's changes to its origin",
		Long: "Uncommitted changes land too. On a conflict, or over your own uncommitted edits, nothing changes.\n" +
			"A box stands for the place under it. The place stays until you remove it.",
		Example: "  dabs worktrees diff api\n  dabs land api --squash",
		RunE:    a.withEngine(func(ctx context.Context, args []string) error { return a.land(newSession(ctx).ctx, args[0], f) }),
	}
	command.Flags().BoolVar(&f.squash.Wanted, "squash", false, "make one commit of a worktree's work")
	command.Flags().StringVarP(&f.squash.Message, "message", "m", "", "squash, with this `text` as the commit's message")
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "answer the question")
	command.Flags().BoolVar(&f.json, "json", false, "describe what landed as JSON")
	return command
}

func (a *app) land(ctx context.Context, handle string, f landFlags) error {
	proposal, err := a.engine.ReviewToLand(ctx, handle)
	if err != nil {
		return err
	}
	defer proposal.Close()
	id, onto := proposal.Place.ID, term.Tilde(proposal.Onto)
	landing, err := proposal.Prepare(ctx, f.squash)
	if errors.Is(err, checkout.ErrNothingToLand) {
		if proposal.Files = nil; f.json {
			return term.JSON(a.Out, describeReview(proposal, f.squash))
		}
		if work := proposal.Work; work != nil && work.State != checkout.NoDiff {
			a.say("nothing to land: a merge would not change %s, but %s still holds work (%s)\n", onto, id, box.DescribeWork(work))
		} else {
			a.say("nothing to land: %s has all the work of %s\n", onto, id)
		}
		return nil
	} else if err != nil {
		return err
	}
	if err := printSummary(ctx, a.Err, proposal, f.squash); err != nil {
		return err
	}
	switch {
	case f.yes:
	case !a.Interactive():
		return errors.New("nothing was landed: add --yes to confirm")
	case !a.Confirm(ctx, "Land "+id+" on "+onto+"?"):
		return errors.Join(errors.New("nothing was landed"), ctx.Err())
	}
	if err := proposal.Land(ctx, landing); err != nil {
		return err
	} else if f.json {
		return term.JSON(a.Out, describeReview(proposal, f.squash))
	}
	if len(proposal.Work.Beyond()) > 0 {
		a.say("%s landed on %s; see what it still holds with: dabs rm %[1]s --dry\n", id, onto)
		return nil
	}
	a.say("%s landed on %s; remove it with: dabs rm %[1]s -y\n", id, onto)
	return nil
}
