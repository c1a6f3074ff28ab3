package checkpoint

import (
	"context"
	"fmt"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// CheckSpan refuses a span with an ID that names no checkpoint.
func (s *Store) CheckSpan(ctx context.Context, span Span) error {
	if _, err := s.captureToCompare(ctx); err != nil {
		return err
	}
	for _, id := range []string{span.Since, span.At} {
		if _, err := s.Find(id); id != "" && err != nil {
			return err
		}
	}
	return nil
}

// Trim leaves a new fork of the place with only a span of its work. With a Since, that is
// the place as it was made, with what changed in the span as uncommitted work.
func (s *Store) Trim(ctx context.Context, forked place.Derived, span Span) (notes place.Notes, err error) {
	to := Checkpoint{ID: span.At}
	if to.State, err = s.stateAt(ctx, span.At); err != nil {
		return nil, err
	}
	fork, err := Open(forked, "the fork", s.made)
	if err != nil {
		return nil, err
	}
	// It is needed only for this, and would have work that the fork is not to have.
	defer filetree.Remove(fork.dir) //nolint:errcheck // what is left only takes space
	now, err := fork.capture(ctx)
	if err != nil {
		return nil, err
	}
	err = s.withReader(func(r gitrepo.Scratch, scratch string) error {
		if err := r.Borrow(fork.gitDir()); err != nil {
			return err
		}
		if span.Since != "" {
			if to.State, err = s.withoutEarlier(ctx, r, span.Since, to.State); err != nil {
				return err
			}
		}
		plan, u, err := fork.prepareRewind(ctx, s, r, scratch, now, to)
		if err != nil {
			return err
		}
		if err := fork.checkNoneInTheWay(u); err != nil {
			return err
		}
		notes, err = fork.change(ctx, u)
		if leftOut := append(plan.Staying, to.LeftOut...); len(leftOut) > 0 { //nolint:gocritic // the plan is not used again
			notes.Add("these were not saved, so the fork has them as they are now: %s", place.FirstFew(leftOut))
		}
		return err
	})
	return notes, err
}

// withoutEarlier undoes in a state what was done up to the checkpoint since.
func (s *Store) withoutEarlier(ctx context.Context, r gitrepo.Scratch, since string, to State) (State, error) {
	earlier, err := s.Find(since)
	if err != nil {
		return to, err
	}
	start := s.log.Checkpoints[0]
	tree, conflicts, err := r.MergeTrees(ctx, earlier.Tree, start.Tree, to.Tree)
	if err == nil && len(conflicts) > 0 {
		err = fmt.Errorf("what changed in %s after checkpoint %s builds on what changed before it, in %s: choose an earlier one",
			s.name, since, place.FirstFew(conflicts))
	}
	to.Tree, to.Position = tree, start.Position
	return to, err
}
