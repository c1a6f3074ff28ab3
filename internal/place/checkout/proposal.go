package checkout

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"paddock/internal/change"
	"paddock/internal/git"
)

// A proposal is a worktree's work at one moment.
type proposal struct {
	*Worktree
	review *Review
	// own and parent write their objects to the review's scratch folder.
	own, parent repo
	work        Work
	// tip is the commit that the files stand on: branchTip, or a box's beyond it.
	tip, branchTip string
	// astray says why the files stand on no commit that could land.
	astray error
	files  snapshot
	// onto is the branch that it lands on, if there is one.
	onto string
}

// Review freezes the worktree's commits and uncommitted changes, and merges
// them with its base.
func (w *Worktree) Review(ctx context.Context) (*Review, error) {
	review, err := w.store.newReview()
	if err != nil {
		return nil, err
	}
	p := &proposal{Worktree: w, review: review}
	review.prepare = p.prepare
	if err = p.freeze(ctx); err == nil {
		err = p.compare(ctx)
	}
	if err != nil {
		review.Close()
		return nil, err
	}
	return review, nil
}

func (p *proposal) freeze(ctx context.Context) (err error) {
	if p.work, err = p.Work(ctx); err != nil {
		return err
	}
	p.review.Notes, p.review.Work = p.work.Notes, &p.work
	notes := &p.review.Notes
	if p.own, p.parent, err = p.open(ctx); err != nil {
		return err
	}
	if p.parent, err = p.parent.writingTo(p.review.scratch.Dir); err != nil {
		return err
	}
	p.own.settings = p.parent.settings
	if p.branchTip, _ = p.own.tip(ctx); p.branchTip == "" {
		return fmt.Errorf("%s is on no commit", p.Node)
	}
	p.tip = p.branchTip
	side, err := p.followBox(ctx, p.work.Side)
	if err != nil {
		return err
	}
	if p.astray != nil {
		notes.add("the files are compared with the branch, though the box is not on it")
	}
	if len(side) > 0 {
		notes.add("not on the branch, so neither shown nor landed: the box's %s; a box on this worktree can merge that", Some(side))
	}
	if len(p.work.Nested) > 0 {
		notes.add("not shown here: %s. The commit that a submodule is on lands with it, and the rest stays", Some(p.work.Nested))
	}
	if len(p.work.Unreadable) > 0 {
		notes.add("these cannot be read, and may hold work: %s", Some(p.work.Unreadable))
	}
	if !isRealDir(p.Tree) {
		return nil
	}
	if p.files, err = p.takeSnapshot(ctx, p.own, p.tip); err != nil {
		// Git stops at the first file.
		if len(p.work.Unreadable) > 0 {
			err = fmt.Errorf("cannot read %s: %w", Some(p.work.Unreadable), err)
		}
		return explainUnreadable(err)
	}
	if len(p.files.nested) > 0 {
		notes.add("the files of nested repositories are neither shown nor landed: %s", Some(p.files.nested))
	}
	p.review.unreadable = p.files.unreadable
	return nil
}

func (p *proposal) compare(ctx context.Context) error {
	g := p.parent.bare()
	base, onto := p.target(ctx, p.parent)
	if base != "" {
		p.onto = onto
	}
	work := change.Proposal{Base: cmp.Or(base, p.Start), Head: p.tip}
	committed, err := g.TreeOf(ctx, p.tip)
	if err != nil {
		return err
	}
	if p.files.tree != committed {
		work.Uncommitted = p.files.tree
	}
	if base != "" && !p.parent.isAncestor(ctx, base, p.tip) {
		if work.Squashed, err = p.lastLanded(ctx, p.parent, base, p.tip); err != nil {
			return err
		}
	}
	merged, err := change.TryMerge(ctx, g, work)
	if err != nil {
		return err
	}
	p.review.Onto, p.review.skippedHooks = short(onto), p.parent.commitHooks()
	host := p.parent.host()
	host.LargeFiles = []string{filepath.Join(p.review.scratch.Dir, "lfs", "objects"), filepath.Join(p.Common, "lfs", "objects")}
	host.CheckedOut = func(ctx context.Context, stored []git.Difference) ([]git.Difference, error) {
		return p.parent.checkedOut(ctx, cmp.Or(merged.Tree, p.tip), stored)
	}
	p.review.Set, err = change.Describe(ctx, g, merged, host)
	return err
}
