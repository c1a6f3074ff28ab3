package task

import (
	"context"

	"paddock/internal/box"
	"paddock/internal/place/checkpoint"
)

// Checkpoint saves the task's files and commits, if they differ from the newest
// checkpoint. When they do not, it runs no Git and writes nothing. The reason is
// a few words for the list, such as "end of turn". It takes the lock of the task's node.
func (t *Task) Checkpoint(ctx context.Context, reason string) error {
	return t.tasks.engine.Places.WithCheckpoints(ctx, t.Place, func(store *checkpoint.Store) error {
		_, err := store.Save(ctx, reason)
		return err
	})
}

// KeepCheckpoint is Checkpoint for one that is not thinned out, and returns its ID.
// The newest checkpoint.MostKept with each reason stay, so the reason should be a fixed text.
func (t *Task) KeepCheckpoint(ctx context.Context, reason string) (id string, err error) {
	err = t.tasks.engine.Places.WithCheckpoints(ctx, t.Place, func(store *checkpoint.Store) error {
		kept, err := store.Keep(ctx, reason)
		id = kept.ID
		return err
	})
	return id, err
}

// ChangesSince compares a checkpoint with the files as they are now, without what has come
// in from the base since. The caller must Close the result, whose Set has the change.
// An ID that is gone gives checkpoint.ErrUnknown.
func (t *Task) ChangesSince(ctx context.Context, id string) (*box.Proposal, error) {
	return t.tasks.engine.Places.ReviewSpan(ctx, t.Name, checkpoint.Span{Since: id})
}
