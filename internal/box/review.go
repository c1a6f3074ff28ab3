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
	engine *Engine
}

// Review freezes the work of the place that a handle means.
func (e *Engine) Review(ctx context.Context, handle string) (*Proposal, error) {
	return e.review(ctx, handle, false)
}

// ReviewToLand is Review for work that may then land. It first waits for other
// landings on the same repository, and keeps them waiting until Close.
func (e *Engine) ReviewToLand(ctx context.Context, handle string) (*Proposal, error) {
	return e.review(ctx, handle, true)
}

func (e *Engine) review(ctx context.Context, handle string, toLand bool) (*Proposal, error) {
	place, err := e.PlaceOf(handle)
	if err != nil {
		return nil, err
	}
	files, err := e.filesOf(ctx, place)
	if err != nil {
		return nil, err
	}
	p := &Proposal{Place: place, engine: e}
	if toLand {
		p.Review, err = land.NewLandable(ctx, e.checkouts(), files, e.Note)
	} else {
		p.Review, err = land.NewReview(ctx, e.checkouts(), files)
	}
	if err != nil {
		return nil, err
	}
	e.tell(p.Notes)
	return p, nil
}

// Land carries out a prepared landing, while nothing else changes the place.
func (p *Proposal) Land(ctx context.Context, landing land.Landing) error {
	locked, err := p.engine.Nodes.Lock(p.Place)
	if err != nil {
		return fmt.Errorf("%s was removed in the meantime, so nothing was landed: %w", p.Place.ID, err)
	}
	defer locked.Unlock()
	endLanding, err := p.engine.beginLanding(p.Place)
	if err != nil {
		return err
	}
	defer endLanding()
	notes, err := landing(ctx)
	p.engine.tell(notes)
	return err
}
