package review

import (
	"context"

	"paddock/internal/dim/forge"
)

// Watch has tell called whenever a review is saved. Tell must neither block nor
// call the Service, and Watch comes before any other use of it.
func (s *Service) Watch(tell func(Review)) { s.watchers = append(s.watchers, tell) }

// Withdraw closes a review for someone who closed it on the Git host's own pages.
func (s *Service) Withdraw(ctx context.Context, actor forge.Actor, q Request) (Review, error) {
	return s.act(ctx, q, func(b *book, r *Review, _ tips) error {
		if !r.State.Active() {
			return nil
		}
		return b.close(ctx, r, actor, q.Body)
	})
}
