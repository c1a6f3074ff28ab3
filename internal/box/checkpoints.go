package box

import (
	"context"
	"errors"
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/change/land"
	"paddock/internal/place"
	"paddock/internal/place/catalog"
	"paddock/internal/place/checkpoint"
	"paddock/internal/sys/state"
)

// Checkpoints lists those of a place, oldest first. It changes nothing.
func (pl *Places) Checkpoints(n node.Node) ([]checkpoint.Checkpoint, error) {
	return checkpoint.List(gitDirOf(n))
}

// WithCheckpoints opens the checkpoints of a place, once its boxes' work has come
// over, and keeps other commands from changing the place meanwhile.
func (pl *Places) WithCheckpoints(ctx context.Context, n node.Node, use func(*checkpoint.Store) error) error {
	n, err := pl.Find(n.ID)
	if err != nil {
		return err
	}
	files, err := pl.filesOf(ctx, n)
	if err != nil {
		return err
	}
	locked, err := state.Await(ctx,
		func() (*node.Locked, error) { return pl.nodes.TryLock(n) },
		func() { pl.note("waiting for another command that is at work on " + n.ID) })
	if err != nil {
		return fmt.Errorf("%s cannot be used: %w", n.ID, err)
	}
	defer locked.Unlock()
	if !ownsFiles(locked.Node) || !isReady(locked.Node) {
		return fmt.Errorf("%s was removed in the meantime", n.ID)
	}
	store, err := checkpoint.Open(files, n.ID, n.Created)
	if err != nil {
		return err
	}
	return use(store)
}

// Rewind gives a place the files and commits of one of its checkpoints. Its boxes may be running.
func (pl *Places) Rewind(ctx context.Context, n node.Node, id string) (done *checkpoint.Rewind, err error) {
	err = pl.rewrite(ctx, n, func(store *checkpoint.Store) error {
		if done, err = store.Rewind(ctx, id); done != nil {
			pl.note.each(done.Notes)
		}
		return err
	})
	return done, err
}

// Sync merges its base into a worktree, whose boxes may be running.
func (pl *Places) Sync(ctx context.Context, n node.Node) (done *checkpoint.Sync, err error) {
	err = pl.rewrite(ctx, n, func(store *checkpoint.Store) error {
		if done, err = store.Sync(ctx); done != nil {
			pl.note.each(done.Notes)
		}
		return err
	})
	return done, err
}

// rewrite is WithCheckpoints for a change to the place's files, which then goes to its boxes.
func (pl *Places) rewrite(ctx context.Context, n node.Node, change func(*checkpoint.Store) error) error {
	return pl.WithCheckpoints(ctx, n, func(store *checkpoint.Store) error {
		// What comes back was written by a box, and must not pass for the user's own.
		endWrites, err := pl.trust.beginFork(n, placePath(n))
		if err != nil {
			return err
		}
		defer endWrites()
		changeErr := change(store)
		// Also after a failure, as some files may have changed.
		return errors.Join(changeErr, pl.updateBoxes(context.WithoutCancel(ctx), n))
	})
}

// updateBoxes brings a place's files and commits to those of its boxes that do not see them by themselves.
func (pl *Places) updateBoxes(ctx context.Context, n node.Node) error {
	boxes, err := pl.boxesOn(n)
	if err != nil {
		return err
	}
	for _, box := range boxes {
		pl.boxes.syncGit(ctx, box)
		syncer, holds := pl.targets.holder(box)
		if !holds || pl.boxes.state(box) != StateLive {
			continue
		}
		if err := syncer.Send(ctx, refOf(box)); err != nil {
			return fmt.Errorf("the files of %s have changed here, and not yet on %s: %w\nthey go there with: dabs exec %[1]s true", n.ID, box.Target, err)
		}
	}
	return nil
}

// forkFiles makes a fork with a span of a place's work. The caller holds the place's lock.
func (pl *Places) forkFiles(ctx context.Context, n node.Node, files place.Derived, at place.Layout, span checkpoint.Span) (place.Notes, error) {
	if span == (checkpoint.Span{}) {
		return files.Fork(ctx, at)
	}
	store, err := checkpoint.Open(files, n.ID, n.Created)
	if err != nil {
		return nil, err
	}
	if err := store.CheckSpan(ctx, span); err != nil {
		return nil, err
	}
	notes, err := files.Fork(ctx, at)
	if err != nil {
		return notes, err
	}
	fork, err := catalog.Open(pl.git, at.Dir)
	if err != nil {
		return notes, err
	}
	more, err := store.Trim(ctx, fork, span)
	return append(notes, more...), err
}

// ReviewSpan is Review for the work between two checkpoints, or one and now. It cannot land.
func (pl *Places) ReviewSpan(ctx context.Context, handle string, span checkpoint.Span) (*Proposal, error) {
	if span == (checkpoint.Span{}) {
		return pl.Review(ctx, handle)
	}
	place, err := pl.Find(handle)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Place: place, places: pl}
	err = pl.WithCheckpoints(ctx, place, func(store *checkpoint.Store) error {
		p.Review, err = land.NewReview(ctx, pl.git, store.View(span))
		return err
	})
	if err != nil {
		return nil, err
	}
	pl.note.each(p.Notes)
	return p, nil
}
