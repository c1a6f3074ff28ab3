package box

import (
	"context"
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/place/checkout"
)

// A Proposal is a place's work under review. The caller must Close it.
type Proposal struct {
	*checkout.Review
	Place  node.Node
	engine *Engine
	// turn is set for a proposal that may land.
	turn *checkout.Turn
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
		if p.turn, err = files.TakeTurn(ctx, e.Note); err != nil {
			return nil, err
		}
	}
	if p.Review, err = files.Review(ctx); err != nil {
		p.Close()
		return nil, err
	}
	e.tell(p.Notes)
	return p, nil
}

// Close ends the review.
func (p *Proposal) Close() {
	if p.Review != nil {
		p.Review.Close()
	}
	if p.turn != nil {
		p.turn.End()
	}
}

// Prepare checks that a proposal from ReviewToLand can land, and changes nothing.
func (p *Proposal) Prepare(ctx context.Context, squash checkout.Squash) (checkout.Landing, error) {
	return p.Review.Prepare(ctx, p.turn, squash)
}

// Land carries out a prepared landing, while nothing else changes the place.
func (p *Proposal) Land(ctx context.Context, landing checkout.Landing) error {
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
