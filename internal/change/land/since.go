package land

import (
	"context"

	"paddock/internal/change"
	"paddock/internal/place"
)

// newSince compares contents with their earlier state, each on the part of the base that it had.
func newSince(ctx context.Context, c *place.Contents) (change.Merge, error) {
	then := c.Since
	if then.Fork == then.LaterFork {
		return change.Between(then.Tree, c.Tree), nil
	}
	now, err := change.TryMerge(ctx, c.Git, change.Proposal{Base: then.LaterFork, Head: then.LaterFork, Uncommitted: c.Tree})
	if err != nil {
		return now, err
	}
	news, whole, err := change.Since(ctx, c.Git, change.Proposal{Base: then.Fork, Head: then.Fork, Uncommitted: then.Tree}, now)
	c.Notes.Add("what came only from %s is left out", c.Onto)
	if len(whole) > 0 {
		c.Notes.Add("%s has changed the same lines, so all of the work on these is shown: %s", c.Onto, place.FirstFew(whole))
	}
	return news, err
}
