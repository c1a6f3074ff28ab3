package review

import (
	"context"
	"time"

	"paddock/internal/dim/forge"
)

// longestWait ends a call of Wait before anything between it and its caller gives up.
const longestWait = 20 * time.Second

// A Watch says what to wait for.
type Watch struct {
	ID
	// Block is false to ask how things stand, without waiting.
	Block bool `json:"block,omitempty"`
	// Reply waits for others to say anything after the caller's last comment, and not for a verdict.
	Reply bool `json:"reply,omitempty"`
}

// News is how a review stands after a wait.
type News struct {
	Review
	// Arrived is false if what was waited for has not happened yet.
	Arrived bool `json:"arrived"`
	// Said is what others have said since the last push or, for a Reply, since the caller's last comment too.
	Said []Comment `json:"said"`
}

// Wait returns once the branch's commit has a verdict, or the review has ended.
// It also returns after a short while without, and the caller then asks again.
func (s *Service) Wait(ctx context.Context, actor forge.Actor, w Watch) (News, error) {
	timeout := time.After(longestWait)
	for {
		var saved <-chan struct{}
		r, err := s.with(ctx, w.ID, func(p *projectReviews, _ *Review, _ tips) error {
			saved = p.saved
			return nil
		})
		if err != nil {
			return News{}, err
		}
		news := newsFor(actor, r, w.Reply)
		if news.Arrived || !w.Block {
			return news, nil
		}
		select {
		case <-saved:
		case <-timeout:
			return news, nil
		case <-s.stopping.Done():
			return news, nil
		case <-ctx.Done():
			return news, ctx.Err()
		}
	}
}

func newsFor(actor forge.Actor, r Review, reply bool) News {
	news := News{Review: r, Said: []Comment{}}
	for _, c := range r.Comments {
		switch own := c.Author == actor.String(); {
		case c.Commit != r.Head || c.Time.Before(r.PushedAt):
		case own && reply:
			news.Said = news.Said[:0]
		case !own || c.Verdict != "":
			news.Said = append(news.Said, c)
		}
	}
	news.Arrived = r.State != Open
	if reply {
		news.Arrived = len(news.Said) > 0 || !r.State.Active()
	}
	return news
}
