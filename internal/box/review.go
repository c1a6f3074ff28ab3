package box

import (
	"context"
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/change/land"
	"paddock/internal/place"
	"paddock/internal/place/worktree"
)

// A Proposal is a place's work under review. The caller must Close it.
type Proposal struct {
	*land.Review
	Place  node.Node
	places *Places
}

// Review takes a snapshot of the work of the place that a handle means.
func (pl *Places) Review(ctx context.Context, handle string) (*Proposal, error) {
	return pl.review(ctx, handle, func(files place.Derived) (*land.Review, error) { return land.NewReview(ctx, pl.git, files) })
}

// ReviewToLand is Review for work that may then land. It first waits for other
// landings on the same repository, and keeps them waiting until Close.
func (pl *Places) ReviewToLand(ctx context.Context, handle string) (*Proposal, error) {
	return pl.review(ctx, handle, func(files place.Derived) (*land.Review, error) { return land.NewLandable(ctx, pl.git, files, pl.note) })
}

// HalfLanded returns the folders in which a killed landing has left some of its files.
func (pl *Places) HalfLanded() []string { return land.Killed(pl.git) }

// ReviewToCheck is Review without the search for work that a landing would leave behind.
func (pl *Places) ReviewToCheck(ctx context.Context, handle string) (*Proposal, error) {
	return pl.review(ctx, handle, func(files place.Derived) (*land.Review, error) {
		if w, isWorktree := files.(*worktree.Worktree); isWorktree {
			notes, err := w.Sync(ctx)
			if pl.note.each(notes); err != nil {
				return nil, err
			}
		}
		return pl.onlyMerge(ctx, files)
	})
}

func (pl *Places) onlyMerge(ctx context.Context, files place.Derived) (*land.Review, error) {
	if w, isWorktree := files.(*worktree.Worktree); isWorktree {
		w.SkipsWork = true
	}
	return land.NewReview(ctx, pl.git, files)
}

// ReviewBeside is ReviewToLand for more work of the same repository, under the lock of the first.
func (pl *Places) ReviewBeside(ctx context.Context, handle string, first *Proposal) (*Proposal, error) {
	return pl.review(ctx, handle, func(files place.Derived) (*land.Review, error) { return first.Beside(ctx, files) })
}

// NewTrials merges proposals of one repository on top of each other.
func (pl *Places) NewTrials(reviews []*land.Review) (*land.Trials, error) {
	return land.NewTrials(pl.git, reviews)
}

// As returns the proposal with a review that was tried in place of its own. That needs no Close.
func (p *Proposal) As(tried *land.Review) *Proposal { return &Proposal{tried, p.Place, p.places} }

func (pl *Places) review(ctx context.Context, handle string, open func(place.Derived) (*land.Review, error)) (*Proposal, error) {
	place, err := pl.Find(handle)
	if err != nil {
		return nil, err
	}
	files, err := pl.filesOf(ctx, place)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Place: place, places: pl}
	if p.Review, err = open(files); err != nil {
		return nil, err
	}
	pl.note.each(p.Notes)
	return p, nil
}

// Origin is the folder that the place was made from.
func (p *Proposal) Origin() string { return p.places.originOf(p.Place) }

// Land carries out a prepared landing, while nothing else changes the place.
func (p *Proposal) Land(ctx context.Context, landing land.Landing) error {
	locked, err := p.places.nodes.Lock(p.Place)
	if err != nil {
		return fmt.Errorf("%s was removed in the meantime, so nothing was landed: %w", p.Place.ID, err)
	}
	defer locked.Unlock()
	endLanding, err := p.places.trust.beginLanding(p.Place)
	if err != nil {
		return err
	}
	defer endLanding()
	notes, err := landing(ctx)
	p.places.note.each(notes)
	return err
}
