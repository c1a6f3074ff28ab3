package dabs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/cli/term"
	"paddock/internal/node"
)

type rmFlags struct{ yes, volume, force, multiple, dry, keep, inactive bool }

func (a *app) rmCommand() *cobra.Command {
	var f rmFlags
	command := &cobra.Command{
		Use: "rm [flags] <node>", Aliases: []string{"remove", "delete"}, Args: takes(0, 1),
		Short: "Stop and remove a node, with all that stand on it",
		Long: "Files in tmp always go, those in held after a yes, and those in volume only with --volume.\n" +
			"A project's own directory is never touched.",
		RunE: a.withEngine(func(ctx context.Context, args []string) error { return a.rm(ctx, args, f) }),
	}
	flags := command.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, "answer the question")
	flags.BoolVar(&f.volume, "volume", false, "delete volumes too")
	flags.BoolVar(&f.force, "force", false, "discard Git work that nobody has reviewed")
	flags.BoolVar(&f.multiple, "multiple", false, "take every node that the prefix matches")
	flags.BoolVar(&f.dry, "dry", false, "only show what would go")
	flags.BoolVar(&f.keep, "keep", false, "stop a box but keep its record")
	flags.BoolVar(&f.inactive, "inactive", false, "remove every inactive node, unasked")
	return command
}

func (a *app) rm(ctx context.Context, args []string, f rmFlags) error {
	switch {
	case f.inactive && (len(args) > 0 || f.keep):
		return usagef("--inactive takes no node and no --keep")
	case f.inactive:
		return a.sweepInactive(ctx, f.dry)
	case len(args) == 0:
		return usagef("rm needs a node, or --inactive")
	}
	trees, err := a.engine.Select(args[0], f.multiple)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(trees, func(t *box.Tree) bool { return !t.MayRun() }); f.keep && i >= 0 {
		return fmt.Errorf("--keep stops boxes, and %s is a %s", trees[i].ID, trees[i].Kind)
	}
	consent := box.Consent{Stop: true, Held: true, Volume: f.volume, KeepRecord: f.keep}
	if f.dry {
		return previewRemoval(ctx, a.Out, args[0], trees, consent)
	}
	if !f.yes {
		if consent, err = a.askConsent(ctx, args[0], trees, consent); err != nil {
			return err
		}
	}
	return a.remove(trees, consent)
}

// askConsent returns what the user allows of what was wanted.
func (a *app) askConsent(ctx context.Context, handle string, trees []*box.Tree, wanted box.Consent) (box.Consent, error) {
	unasked := box.Consent{Stop: wanted.KeepRecord, KeepRecord: wanted.KeepRecord}
	needed := box.NeedsConsent(trees)
	if wanted.KeepRecord {
		// Stopping needs no yes, so without a person the files simply stay.
		wanted.Volume = false
		needed = a.Interactive() && slices.ContainsFunc(trees, func(t *box.Tree) bool { return slices.Contains(t.Holds, node.Held) })
	}
	if !needed {
		return unasked, nil
	}
	if !a.Interactive() {
		return unasked, errors.Join(previewRemoval(ctx, a.Out, handle, trees, wanted), errors.New("nothing was removed: add -y to confirm"))
	}
	if err := previewRemoval(ctx, a.Err, handle, trees, wanted); err != nil {
		return unasked, err
	}
	switch {
	case a.Confirm(ctx, "Proceed?"):
		return wanted, nil
	case wanted.KeepRecord:
		return unasked, nil
	}
	return unasked, errors.New("nothing was removed")
}

func (a *app) sweepInactive(ctx context.Context, dry bool) error {
	forest, err := a.engine.Forest()
	if err != nil {
		return err
	}
	switch trees := box.Inactive(forest); {
	case len(trees) == 0:
		a.say("no inactive subtrees\n")
		return nil
	case dry:
		return previewRemoval(ctx, a.Out, "the inactive subtrees", trees, box.Consent{})
	default:
		return a.remove(trees, box.Consent{})
	}
}

func (a *app) remove(trees []*box.Tree, consent box.Consent) error {
	return a.engine.Remove(trees, consent, func(r box.Removal) { printRemoval(a.Out, r) })
}

func previewRemoval(ctx context.Context, w io.Writer, what string, trees []*box.Tree, consent box.Consent) error {
	count := 0
	box.Walk(trees, func(*box.Tree) { count++ })
	if consent.KeepRecord {
		term.Printf(w, "Stopping %s keeps %d node(s) on record:\n", what, count)
	} else {
		term.Printf(w, "Removing %s reaps %d node(s):\n", what, count)
	}
	err := printForest(ctx, w, trees)
	box.Walk(trees, func(t *box.Tree) {
		for _, space := range t.Holds {
			fate := "deleted"
			if !consent.Takes(space) {
				fate = "kept (--volume deletes it)"
			}
			term.Printf(w, "%s of %s holds files: %s\n", space, t.ID, fate)
		}
	})
	return err
}

func printRemoval(w io.Writer, r box.Removal) {
	if r.Stopped && r.Node.Instance != "" {
		term.Printf(w, "%s stopped\n", r.Node.Instance)
	}
	if r.Removed {
		term.Printf(w, "%s removed\n", r.Node.ID)
		return
	}
	finish := "dabs rm " + r.Node.ID + " -y"
	if slices.Contains(r.Kept, node.Volume) {
		finish += " --volume"
	}
	for _, space := range r.Kept {
		term.Printf(w, "%s kept: %s\n", space, r.Node.Path(space))
	}
	term.Printf(w, "%s is still on record; to finish: %s\n", r.Node.ID, finish)
}
