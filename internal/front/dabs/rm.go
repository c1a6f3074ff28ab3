package dabs

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/query"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
)

type rmFlags struct{ yes, volume, force, multiple, dry, keep, inactive, clean, purge bool }

func (a *app) rmCommand() *cobra.Command {
	var f rmFlags
	cmd := a.command("rm [flags] <node...>", "Stop and remove nodes, with all that stand on them", func(args []string) error { return a.rm(args, f) })
	cmd.Args = cobra.ArbitraryArgs // two of the flags take no node
	cmd.Aliases = []string{"remove", "delete"}
	cmd.Long = "Files in tmp always go, those in held after a yes, and those in volume only with --volume.\n" +
		"What goes from held or volume, and all Git work, stays in the trash for seven days.\n" +
		"A project's own directory is never touched."
	flags := cmd.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, "answer the question")
	flags.BoolVar(&f.volume, "volume", false, "delete volumes too")
	flags.BoolVar(&f.force, "force", false, "discard Git work that nobody has reviewed")
	flags.BoolVar(&f.multiple, "multiple", false, "take every node that the prefix matches")
	flags.BoolVar(&f.dry, "dry", false, "only show what would go")
	flags.BoolVar(&f.keep, "keep", false, "stop a box but keep its record")
	flags.BoolVar(&f.inactive, "inactive", false, "remove every inactive node, unasked")
	flags.BoolVar(&f.clean, "clean-worktrees", false, "remove every worktree without unreviewed work, unasked")
	flags.BoolVar(&f.purge, "purge", false, "delete for good, without the trash")
	return cmd
}

func (a *app) rm(args []string, f rmFlags) error {
	switch {
	case f.inactive && (len(args) > 0 || f.keep):
		return command.Usagef("--inactive takes no node and no --keep")
	case f.clean && (len(args) > 0 || f.keep || f.inactive):
		return command.Usagef("--clean-worktrees takes no node, no --keep and no --inactive")
	case len(args) == 0 && !f.clean && !f.inactive:
		return command.Usagef("rm needs a node, --inactive or --clean-worktrees")
	}
	// Names are looked up first, so that it is no error if the repair itself takes the node.
	nodes, err := a.engine.Inventory.Select(args, f.multiple)
	if err != nil {
		return err
	}
	if !f.dry {
		a.engine.Remover.Repair()
	}
	if len(args) > 0 {
		return a.removeNamed(strings.Join(args, ", "), nodes, f)
	}
	forest, err := a.engine.Inventory.Forest()
	if err != nil {
		return err
	}
	if f.clean {
		return a.removeCleanWorktrees(forest, f)
	}
	a.engine.Places.LookOutside(a.Ctx, forest)
	return a.removeFound(box.Inactive(forest), box.Consent{}, f.dry, "the inactive subtrees", "no inactive subtrees")
}

func (a *app) removeNamed(named string, nodes []node.Node, f rmFlags) error {
	trees, err := a.engine.Inventory.Subtrees(nodes...)
	if err != nil {
		return err
	}
	// To stop a task and keep its record is what dabs stop does.
	if f.keep && !f.dry && !slices.ContainsFunc(trees, func(t *box.Tree) bool { return t.Task == nil }) {
		return a.stop(idsOf(trees))
	}
	if preparing := box.Topmost(trees, isPreparing); len(preparing) > 0 {
		return fmt.Errorf("%s is still preparing: interrupt the command that starts it, or try again in a moment", preparing[0].ID)
	}
	if i := slices.IndexFunc(trees, func(t *box.Tree) bool { return !t.MayRun() }); f.keep && i >= 0 {
		return fmt.Errorf("--keep stops boxes, and %s is a %s", trees[i].ID, trees[i].Kind)
	}
	consent := box.Consent{Stop: true, Held: true, Volume: f.volume, Work: f.force, Purge: f.purge, KeepRecord: f.keep}
	// Even with --force it has to look, so that the work can be named as it goes.
	refusal := a.engine.Places.CheckReviewed(a.Ctx, trees)
	if f.force {
		refusal = nil
	}
	a.engine.Places.LookAtPlaces(a.Ctx, trees)
	if f.dry {
		if refusal != nil {
			a.Logf("this would be refused: %v", refusal)
		}
		return a.previewRemoval(a.Out, named, trees, consent)
	} else if refusal != nil {
		return refusal
	}
	if !f.yes {
		if consent, err = a.askConsent(named, trees, consent); err != nil {
			return err
		}
		// The question may have stood open for long, so the work is found anew.
		box.Walk(trees, func(t *box.Tree) { t.Work = nil })
		a.engine.Places.LookAtPlaces(a.Ctx, trees)
	}
	return a.remove(trees, consent)
}

func isPreparing(t *box.Tree) bool { return t.Standing != nil && t.Standing.Status == box.Preparing }

func idsOf(trees []*box.Tree) (ids []string) {
	for _, t := range trees {
		ids = append(ids, t.ID)
	}
	return ids
}

// askConsent returns what the user allows of what was wanted.
func (a *app) askConsent(handle string, trees []*box.Tree, wanted box.Consent) (box.Consent, error) {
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
		err := a.previewRemoval(a.Out, handle, trees, wanted)
		return unasked, errors.Join(err, errors.New("nothing was removed: add -y to confirm"))
	}
	if err := a.previewRemoval(a.Err, handle, trees, wanted); err != nil {
		return unasked, err
	}
	switch {
	case a.Confirm("Proceed?"):
		return wanted, nil
	case wanted.KeepRecord:
		return unasked, nil
	}
	return unasked, errors.New("nothing was removed")
}

func (a *app) removeCleanWorktrees(forest []*box.Tree, f rmFlags) error {
	trees := slices.DeleteFunc(a.engine.Places.LookAtWorktrees(a.Ctx, forest), func(t *box.Tree) bool {
		switch {
		case t.HasWork() && !f.force:
			a.Printf("%s skipped: unreviewed work (%s); --force takes it\n", t.ID, term.Line(box.DescribeWork(t.Work)))
		case len(t.LiveBoxes()) > 0 && !f.yes:
			a.Printf("%s skipped: the box %s is live; -y stops it\n", t.ID, t.LiveBoxes()[0].ID)
		case slices.ContainsFunc(t.Children, func(child *box.Tree) bool { return child.Kind == node.Workdir }) && !f.force:
			a.Printf("%s skipped: a copy stands on it; --force takes that too\n", t.ID)
		case t.HeldBesideCheckout() != "" && !f.yes && !f.force:
			a.Printf("%s skipped: held of %s has other files; -y takes those too\n", t.ID, t.HeldBesideCheckout())
		default:
			return false
		}
		return true
	})
	a.engine.Places.LookAtPlaces(a.Ctx, trees)
	consent := box.Consent{Stop: f.yes, Held: true, Volume: f.volume, Work: f.force, Purge: f.purge}
	return a.removeFound(trees, consent, f.dry, "the clean worktrees", "no worktrees to remove")
}

// removeFound removes the trees that a flag has chosen, without a question.
func (a *app) removeFound(trees []*box.Tree, consent box.Consent, dry bool, what, none string) error {
	switch {
	case len(trees) == 0:
		a.Printf("%s\n", none)
		return nil
	case dry:
		return a.previewRemoval(a.Out, what, trees, consent)
	}
	return a.remove(trees, consent)
}

func (a *app) remove(trees []*box.Tree, consent box.Consent) error {
	return a.engine.Remover.Remove(trees, consent, func(r box.Removal) { printRemoval(a.Out, r) })
}

func (a *app) previewRemoval(w io.Writer, what string, trees []*box.Tree, consent box.Consent) error {
	roots := query.FromTrees(a.Ctx, trees)
	count := len(query.Flatten(roots))
	if consent.KeepRecord {
		term.Printf(w, "Stopping %s keeps %d node(s) on record:\n", what, count)
	} else {
		term.Printf(w, "Removing %s reaps %d node(s):\n", what, count)
	}
	err := printForest(w, roots)
	box.Walk(trees, func(t *box.Tree) {
		for _, space := range t.Holds {
			if t.Task != nil && space == node.Held && consent.Takes(space) && !consent.Purge {
				term.Printf(w, "the files, log and conversation of %s go to the trash for seven days\n", t.ID)
				continue
			}
			fate := "deleted"
			if !consent.Takes(space) {
				fate = "kept (--volume deletes it)"
			} else if space != node.Tmp && !consent.Purge {
				fate = "deleted, and restorable from the trash"
			}
			term.Printf(w, "%s of %s holds files: %s\n", space, t.ID, fate)
		}
		printLosses(w, t.ID, t.Work)
	})
	evictions, evictionErr := a.engine.Trash.PreviewEviction(trees, consent)
	for _, eviction := range evictions {
		term.Printf(w, "%s\n", eviction)
	}
	return errors.Join(err, evictionErr)
}

// printLosses names all that goes with a place and exists nowhere else.
func printLosses(w io.Writer, id string, work *place.Work) {
	if work == nil {
		return
	}
	if work.State != place.NoDiff {
		term.Printf(w, "unreviewed work goes with %s: %s\n", id, term.Line(box.DescribeWork(work)))
	}
	// That line has room only for the first few.
	if beyond := work.Beyond(); place.FirstFew(beyond) != strings.Join(beyond, ", ") {
		for _, item := range beyond {
			term.Printf(w, "  %s\n", term.Line(item))
		}
	}
	if len(work.Changed) > 0 {
		term.Printf(w, "changed files go with %s: %s\n", id, term.Line(place.FirstFew(work.Changed)))
	}
	if len(work.Ignored) > 0 {
		term.Printf(w, "ignored files go with %s: %s\n", id, term.Line(place.FirstFew(work.Ignored)))
	}
}

func printRemoval(w io.Writer, r box.Removal) {
	if r.Node.OfTask && r.Removed && r.Trashed.ID == "" {
		term.Printf(w, "%s stopped\n", r.Node.Name())
		return
	}
	if r.Stopped && r.Node.Instance != "" {
		term.Printf(w, "%s stopped\n", r.Node.Instance)
	}
	if r.Removed || r.Trashed.ID != "" {
		printLosses(w, r.Node.ID, r.Work)
	}
	if r.Trashed.ID != "" {
		term.Printf(w, "in the trash for seven days: dabs restore %s\n", r.Node.ID)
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
