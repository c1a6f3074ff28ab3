package box

import (
	"context"
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/change/land"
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
