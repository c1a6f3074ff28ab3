package box

import (
	"context"
	"slices"
	"strconv"

	"paddock/internal/box/plan"
)

// Multiply makes count plans from a checked one, numbered from 1 in DABS_INDEX
// and in a chosen name. Their image is made first, once.
func (l *Launcher) Multiply(ctx context.Context, p *plan.Plan, count int) ([]*plan.Plan, error) {
	if err := l.trust.admit(p); err != nil {
		return nil, err
	}
	fleet := make([]*plan.Plan, count)
	for i := range fleet {
		options, index := p.Options, strconv.Itoa(i+1)
		if options.Name != "" {
			options.Name += "-" + index
		}
		// These are no part of the recipe, which stays as it was approved.
		options.Additions.Env = slices.Concat(options.Additions.Env, []string{"DABS_INDEX=" + index, "DABS_COUNT=" + strconv.Itoa(count)})
		member, err := plan.Resolve(p.Recipe, options)
		if err != nil {
			return nil, err
		}
		member.Target = p.Target
		fleet[i] = member
		if err := l.planner.checkPlaces(member); err != nil {
			return nil, err
		}
	}
	if !p.HasBox() {
		return fleet, nil
	}
	image, err := l.images.open(ctx, p)
	if err == nil {
		image.Close()
	}
	return fleet, err
}

// Launch carries out any checked plan. One without an image only makes its places, and gives no box.
func (l *Launcher) Launch(ctx context.Context, p *plan.Plan) (*Booted, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if !p.HasBox() {
		return nil, l.placeMaker.Make(ctx, p)
	}
	return l.Boot(ctx, p)
}
