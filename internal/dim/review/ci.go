package review

import (
	"context"

	"paddock/internal/dim/forge"
)

// CI checks commits. Its methods are called under a project's lock, so they must
// not call the Service.
type CI interface {
	// Checks judges an active review against target, the commit of its Into.
	Checks(ctx context.Context, r Review, target string) []Check
	// Reviewed hears of a review that is new, has a new commit, or has ended.
	Reviewed(ctx context.Context, r Review)
	// Pushed hears of the branch that a merge moved.
	Pushed(ctx context.Context, push forge.Push) string
}

func (s *Service) ciChecks(ctx context.Context, r Review, now tips) []Check {
	if !r.State.Active() {
		return nil
	}
	return s.ci.Checks(ctx, r, now.target)
}
