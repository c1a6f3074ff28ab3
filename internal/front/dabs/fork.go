package dabs

import (
	"io"

	"github.com/spf13/cobra"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/query"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place/checkpoint"
)

func (a *app) forkCommand() *cobra.Command {
	var name string
	var span checkpoint.Span
	cmd := a.command("fork [flags] <node>", "Make a second worktree, copy or box with the same files", func(args []string) error {
		a.CatchSignals()
		a.engine.Remover.Repair()
		return a.fork(args[0], name, span)
	})
	cmd.Long = "Uncommitted and ignored files come along, and a worktree gets a branch of its own.\n" +
		"A box's fork is an idle box of the same recipe, on a fork of its place.\n" +
		"A task's fork is a stopped task with the same conversation, which dabs resume continues."
	cmd.Example = "  dabs fork api --name api-b\n  dabs fork api --at 1 --name api-c"
	cmd.Flags().StringVar(&name, "name", "", "give the new node this `id`")
	cmd.Flags().StringVar(&span.At, "at", "", "give it the files and commits of this `checkpoint`")
	cmd.Flags().StringVar(&span.Since, "since", "", "give it only what changed after this `checkpoint`, uncommitted")
	return a.JSONFlag(cmd, "describe the new node as JSON")
}

func (a *app) fork(handle, name string, span checkpoint.Span) error {
	original, err := a.engine.Nodes.Find(handle)
	if err != nil {
		return err
	}
	if original.Kind != node.Box || original.OfTask {
		place, err := a.engine.PlaceMaker.ForkSpan(a.Ctx, original.ID, name, span)
		if err != nil {
			return err
		}
		return a.announcePlaces(place)
	}
	if span != (checkpoint.Span{}) {
		return command.Usagef("--at and --since take a task, worktree or copy, and %s is a box: name its place, %s", original.ID, original.Parent)
	}
	p, err := a.engine.Planner.PlanFork(original, name)
	if err == nil {
		err = a.askTrust(p, p.Recipe.Name)
	}
	if err != nil {
		return err
	}
	return a.launch(p)
}

// announcePlaces tells where new places are. As JSON, several make an array.
func (a *app) announcePlaces(places ...node.Node) error {
	var described []*query.Node
	for _, place := range places {
		described = append(described, query.Brief(a.engine, place))
		if a.JSON {
			continue
		}
		a.Printf("%s ready\nid: %s\npath: %s\n", place.Kind, place.ID, place.Dir)
		if place.Worktree != nil {
			a.Printf("branch: %s\n", place.Worktree.Branch)
		}
		if place.Task != nil {
			a.Printf("start it: dabs resume %s\n", place.ID)
		}
	}
	switch {
	case !a.JSON:
		return nil
	case len(described) == 1:
		return command.WriteJSON(a.Out, described[0])
	}
	return command.WriteJSONList(a.Out, described)
}

// printKept names the places that outlive a plan's box.
func printKept(w io.Writer, p *plan.Plan) {
	for _, place := range p.Made {
		term.Printf(w, "kept: %s at %s (review: dabs worktrees diff %[1]s; land: dabs land %[1]s)\n", place.ID, place.Dir)
	}
}
