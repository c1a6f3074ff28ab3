package box

import (
	"context"
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/change/land"
)

// A Proposal is a place's work under review. The caller must Close it.
type Proposal struct {
	*land.Review
	Place  node.Node
	places *Places
}

// Review takes a snapshot of the work of the place that a handle means.
func (pl *Places) Review(ctx context.Context, handle string) (*Proposal, error) {
	return pl.review(ctx, handle, false)
}

// ReviewToLand is Review for work that may then land. It first waits for other
// landings on the same repository, and keeps them waiting until Close.
func (pl *Places) ReviewToLand(ctx context.Context, handle string) (*Proposal, error) {
	return pl.review(ctx, handle, true)
}

// HalfLanded returns the folders in which a killed landing has left some of its files.
func (pl *Places) HalfLanded() []string { return land.Killed(pl.git) }

func (pl *Places) review(ctx context.Context, handle string, toLand bool) (*Proposal, error) {
	place, err := pl.Find(handle)
	if err != nil {
		return nil, err
	}
	files, err := pl.filesOf(ctx, place)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Place: place, places: pl}
	if toLand {
		p.Review, err = land.NewLandable(ctx, pl.git, files, pl.note)
	} else {
		p.Review, err = land.NewReview(ctx, pl.git, files)
	}
	if err != nil {
		return nil, err
	}
	pl.note.each(p.Notes)
	return p, nil
}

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
