package land

import (
	"context"
	"fmt"
	"path/filepath"

	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/state"
)

// Trials merge the work of several worktrees of one repository on top of each other.
// Their objects lie apart, and a landing uses none of them. The caller must Close them.
type Trials struct {
	scratch *state.Scratch
	repo    gitrepo.Repo
}

// NewTrials needs the reviews to stay open.
func NewTrials(store gitrepo.Store, reviews []*Review) (*Trials, error) {
	scratch, err := state.NewScratch(filepath.Join(store.Dir, "reviews"))
	if err != nil {
		return nil, err
	}
	var borrowed []string
	for _, r := range reviews {
		borrowed = append(borrowed, r.scratch.Dir)
	}
	repo, err := reviews[0].objects.WritingTo(scratch.Dir, borrowed...)
	if err != nil {
		scratch.Close()
		return nil, err
	}
	return &Trials{scratch, repo}, nil
}

func (t *Trials) Close() { t.scratch.Close() }

// On returns a review as it would be if its branch were at another commit. That one
// can be shown and checked. It cannot land, and needs no Close.
func (t *Trials) On(ctx context.Context, r *Review, commit string) (_ *Review, err error) {
	c := *r.snapshot.Contents()
	c.Origin, c.Git, c.Base = &t.repo, t.repo.Bare(), commit
	tried := &Review{Onto: r.Onto, Work: r.Work, snapshot: r.snapshot, objects: t.repo}
	tried.Set, err = describeChange(ctx, &c, r.scratch.Dir)
	return tried, err
}

// After returns a commit that stands for the branch once a review that merges has landed.
func (t *Trials) After(ctx context.Context, r *Review) (string, error) {
	return t.repo.Bare().TrialCommit(ctx, r.Tree, r.Base, r.Head)
}

// Become makes a review into one that was tried, once the work before it has landed.
// It fails if the branch is now such that the result would be another.
func (r *Review) Become(ctx context.Context, tried *Review) (err error) {
	files := r.snapshot.(*worktree.Snapshot)
	if err := files.FindBase(ctx); err != nil {
		return err
	}
	if r.Set, err = describeChange(ctx, files.Contents(), r.scratch.Dir); err != nil {
		return err
	}
	if r.Tree != tried.Tree {
		return fmt.Errorf("%s is not as it was when %s was shown, so nothing of that was landed: try again", r.Onto, files.Node)
	}
	return nil
}
