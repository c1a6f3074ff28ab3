package dabs

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/front/term"
)

func (a *app) forkCommand() *cobra.Command {
	var name string
	var asJSON bool
	command := &cobra.Command{
		Use: "fork [flags] <node>", Args: takes(1, 1),
		Short: "Make a second worktree, copy or box with the same files",
		Long: "Uncommitted and ignored files come along, and a worktree gets a branch of its own.\n" +
			"A box's fork is an idle box of the same recipe, on a fork of its place.",
		Example: "  dabs fork api --name api-b",
		RunE: a.withEngine(func(ctx context.Context, args []string) error {
			return a.fork(newSession(ctx).ctx, args[0], name, asJSON)
		}),
	}
	command.Flags().StringVar(&name, "name", "", "give the new node this `id`")
	command.Flags().BoolVar(&asJSON, "json", false, "describe the new node as JSON")
	return command
}

func (a *app) fork(ctx context.Context, handle, name string, asJSON bool) error {
	original, err := a.engine.Nodes.Find(handle)
	if err != nil {
		return err
	}
	if original.Kind != node.Box {
		place, err := a.engine.ForkPlace(ctx, original.ID, name)
		if err != nil {
			return err
		}
		return a.announcePlaces(asJSON, place)
	}
	plan, err := a.engine.PlanFork(original, name)
	if err == nil {
		err = a.askTrust(ctx, plan, plan.Name)
	}
	if err != nil {
		return err
	}
	booted, err := a.engine.ForkBox(ctx, plan)
	if err == nil {
		_, err = booted.Finish()
	}
	if err != nil {
		return err
	}
	return a.announce(booted, plan, asJSON)
}

// announcePlaces tells where new places are. As JSON, several make an array.
func (a *app) announcePlaces(asJSON bool, places ...node.Node) error {
	var described []nodeJSON
	for _, place := range places {
		if described = append(described, describeNode(a.engine.Inspect(place))); asJSON {
			continue
		}
		a.say("%s ready\nid: %s\npath: %s\n", place.Kind, place.ID, place.Dir)
		if place.Worktree != nil {
			a.say("branch: %s\n", place.Worktree.Branch)
		}
	}
	switch {
	case !asJSON:
		return nil
	case len(described) == 1:
		return term.JSON(a.Out, described[0])
	}
	return term.JSONList(a.Out, described)
}

// printKept names the places that outlive a plan's box.
func printKept(w io.Writer, plan *box.Plan) {
	for _, place := range plan.Made {
		term.Printf(w, "kept: %s at %s (review: dabs worktrees diff %[1]s; land: dabs land %[1]s)\n", place.ID, place.Dir)
	}
}
