package checkpoint

import (
	"context"
	"fmt"
	"path/filepath"

	"paddock/internal/place"
	"paddock/internal/place/worktree"
)

// A Sync is a merge of the base into a worktree.
type Sync struct {
	*worktree.BaseMerge
	// Undo is the checkpoint with what was there before, unless nothing has changed.
	Undo  Checkpoint
	Notes place.Notes
}

// Sync saves a checkpoint, and then merges a worktree's base into it. Conflicts are left in the files.
func (s *Store) Sync(ctx context.Context) (*Sync, error) {
	w, isWorktree := s.source.(*worktreeSource)
	if !isWorktree {
		return nil, fmt.Errorf("%s is on a copy, which has no base branch to merge: land it, and start a new task", s.name)
	}
	// The capture comes first, so that a file which is written while we merge is noticed.
	now, err := s.captureToCompare(ctx)
	if err != nil {
		return nil, err
	}
	scratch, err := s.newScratch()
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	stage := filepath.Join(scratch.Dir, "files")
	merge, err := w.MergeBase(ctx, now.Position, scratch.Dir, stage)
	if err != nil {
		return nil, err
	}
	done := &Sync{BaseMerge: merge}
	if merge.To == now.Position {
		return done, nil
	}
	u := &update{from: now, files: merge.Files, stage: stage, to: merge.To, reason: "dabs sync", message: merge.Message}
	u.committed = map[string]bool{}
	for _, d := range merge.Files {
		u.committed[d.Path] = true
	}
	for _, path := range merge.Uncommitted {
		delete(u.committed, path)
	}
	done.Undo, done.Notes, err = s.apply(ctx, u, "before a sync")
	if err == nil {
		s.saveResult(ctx, "after a sync", &done.Notes)
	}
	return done, err
}
