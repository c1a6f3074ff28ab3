// Package land shows what a place's work would change, and lands exactly that.
//
// A [Review] stands on a snapshot, so a box may go on writing meanwhile. A
// worktree lands by moving a branch, along with the checkout that has it; a copy
// lands as files. Either way all that can fail is done first, and the user's
// files then change by renames alone. A journal of those lets this command or
// the next one undo them.
package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"paddock/internal/change"
	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/state"
)

// A Review is a place's work at one moment, and what landing it would do. What a
// person reads here is what lands, even while a box goes on writing. Making one
// changes nothing of the user's. The caller must Close it.
type Review struct {
	*change.Set
	// Onto is the branch or folder that the work would land on.
	Onto  string
	Notes place.Notes
	// Work is all that a worktree holds, or a copy's commits. A landing may leave some behind.
	Work *place.Work

	snapshot place.Snapshot
	scratch  *state.Scratch
	// objects reads those of a worktree's Set.
	objects gitrepo.Repo
	// lock is held for a review that may land. It may be that of another review.
	lock     *lock
	ownsLock bool
}

// NewReview takes a snapshot of a place, and merges it with what it would land on.
func NewReview(ctx context.Context, store gitrepo.Store, p place.Derived) (*Review, error) {
	scratch, err := state.NewScratch(filepath.Join(store.Dir, "reviews"))
	if err != nil {
		return nil, err
	}
	r := &Review{scratch: scratch}
	r.snapshot, err = p.Snapshot(ctx, scratch.Dir)
	if err == nil {
		c := r.snapshot.Contents()
		if c.Head != "" {
			r.objects = *c.Origin
		}
		r.Set, err = describeChange(ctx, c, scratch.Dir)
		r.Onto, r.Notes, r.Work = c.Onto, c.Notes, &c.Work
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// NewLandable is NewReview for work that may then land. It first waits for other
// landings on the same repository or folder, and keeps them waiting until Close.
func NewLandable(ctx context.Context, store gitrepo.Store, p place.Derived, note func(string)) (*Review, error) {
	l, err := takeLock(ctx, store, p.Info(), note)
	if err != nil {
		return nil, err
	}
	r, err := NewReview(ctx, store, p)
	if err != nil {
		l.file.Unlock()
		return nil, err
	}
	r.lock, r.ownsLock = l, true
	return r, nil
}

// Beside is NewLandable for more work with the same destination. Close the result first.
func (r *Review) Beside(ctx context.Context, p place.Derived) (*Review, error) {
	next, err := NewReview(ctx, r.lock.store, p)
	if err == nil {
		next.lock = r.lock
	}
	return next, err
}

func describeChange(ctx context.Context, c *place.Contents, scratch string) (*change.Set, error) {
	var host change.Host
	if c.Origin != nil {
		host = hostOf(*c.Origin)
		host.Folder = c.Folder
	}
	if c.Head == "" {
		return change.Describe(ctx, c.Git, change.Between(c.Base, c.Tree), host)
	}
	merged, err := mergeOf(ctx, c)
	if err != nil {
		return nil, err
	}
	host.GitDirs = []string{scratch, c.Origin.Common}
	host.CheckedOut = func(ctx context.Context, stored []git.Difference) ([]git.Difference, error) {
		return readableForms(ctx, *c.Origin, cmp.Or(merged.Tree, c.Head), stored)
	}
	return change.Describe(ctx, c.Git, merged, host)
}

// mergeOf merges a worktree's work with its base, or compares it with an earlier state.
func mergeOf(ctx context.Context, c *place.Contents) (change.Merge, error) {
	if c.Since != nil {
		return newSince(ctx, c)
	}
	work := change.Proposal{Base: c.Base, Head: c.Head, Squashed: c.Squashed}
	committed, err := c.Git.TreeOf(ctx, c.Head)
	if err != nil {
		return change.Merge{}, err
	}
	if c.Tree != committed {
		work.Uncommitted = c.Tree
	}
	return change.TryMerge(ctx, c.Git, work)
}

// A Squash says whether a worktree lands as one commit. A message implies that.
type Squash struct {
	Wanted  bool
	Message string
}

func (s Squash) IsOn() bool { return s.Wanted || s.Message != "" }

// A Landing lands the work that Prepare has checked. If it fails it has changed
// nothing, and if it succeeds the result is on disk.
type Landing func(ctx context.Context) (place.Notes, error)

var ErrNothingToLand = errors.New("nothing to land")

// Prepare checks that the work of a review from NewLandable can land, and changes nothing.
func (r *Review) Prepare(ctx context.Context, squash Squash) (Landing, error) {
	if err := r.CheckMerges(); err != nil {
		return nil, err
	}
	if snapshot, isWorktree := r.snapshot.(*worktree.Snapshot); isWorktree {
		return (&branchLanding{snapshot, r.Set}).prepare(ctx, r.lock, squash)
	}
	return folderLanding{r.snapshot.(*dircopy.Snapshot)}.prepare(r.lock), nil
}

// CheckMerges fails if the work has no result, or one that changes nothing.
func (r *Review) CheckMerges() error {
	if unreadable := r.snapshot.Contents().Unreadable; len(unreadable) > 0 {
		return place.ExplainUnreadable(errors.New("nothing was landed, as some of the work cannot be read (permission denied): " + place.FirstFew(unreadable)))
	}
	if snapshot, isWorktree := r.snapshot.(*worktree.Snapshot); isWorktree {
		return (&branchLanding{snapshot, r.Set}).checkMerges()
	}
	_, err := folderLanding{r.snapshot.(*dircopy.Snapshot)}.pending()
	return err
}

func notLanded(err error) error { return fmt.Errorf("nothing was landed: %w", err) }

// Warnings says what a person should know that the diff does not show.
func (r *Review) Warnings(squash Squash) []string {
	warnings := r.Set.Warnings(squash.IsOn())
	if len(r.Conflicts) > 0 {
		warnings = append(warnings, "this conflicts with "+r.Onto+", so the work is shown by itself: "+place.FirstFew(r.Conflicts))
	}
	c := r.snapshot.Contents()
	if len(c.Unreadable) > 0 {
		warnings = append(warnings, "these cannot be read, so they are not shown and nothing can land: "+place.FirstFew(c.Unreadable))
	}
	if c.Head == "" || len(r.Files) == 0 {
		return warnings
	}
	if skipped := commitHooks(*c.Origin); len(skipped) > 0 {
		warnings = append(warnings, "your commit hooks were not run on what a box or a landing commits: "+place.FirstFew(skipped))
	}
	return warnings
}

// Close frees the review's scratch files, and lets the next landing begin.
func (r *Review) Close() {
	r.scratch.Close()
	if r.ownsLock {
		r.lock.file.Unlock()
	}
}
