package box

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/box/recipe"
)

// CheckCount refuses a checked plan whose boxes would be in each other's way.
func (p *Plan) CheckCount() error {
	for _, s := range p.sources {
		var err error
		switch {
		case s.bound:
			err = fmt.Errorf("--count gives each box a place of its own, and here all would share %s", p.on.ID)
		case s.isPlace() && (s.at.Space == "" || s.at.OfParent):
			err = errors.New("--count gives each box a place of its own, and its at: names only one")
		case s.kind == recipe.Mount && !s.ReadOnly && s.origin.Space == "" && !slices.ContainsFunc(p.sources, source.isPlace):
			err = errors.New("--count gives each box a place of its own, and all would write to this mount: use a worktree: or copy: source")
		}
		if err != nil {
			return p.fault(s.Position, err)
		}
	}
	if i := slices.IndexFunc(p.Ports, func(port string) bool { return strings.Contains(port, ":") }); i >= 0 {
		return p.fault(p.Position, fmt.Errorf("only one box can have the port %s: give just the box's side, and each gets a free one", p.Ports[i]))
	}
	return nil
}

// Multiply makes count plans from a checked one, numbered from 1 in DABS_INDEX
// and in a chosen name. Their image is made first, once.
func (l *Launcher) Multiply(ctx context.Context, p *Plan, count int) ([]*Plan, error) {
	if err := l.trust.admit(p); err != nil {
		return nil, err
	}
	fleet := make([]*Plan, count)
	for i := range fleet {
		options, index := p.Options, strconv.Itoa(i+1)
		if options.Name != "" {
			options.Name += "-" + index
		}
		member, err := Resolve(p.Entry, options)
		if err != nil {
			return nil, err
		}
		// Beside the recipe, which is what was approved.
		member.fleetEnv, member.driver = []string{"DABS_INDEX=" + index, "DABS_COUNT=" + strconv.Itoa(count)}, p.driver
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

// BootMember carries out a plan from Multiply. One without an image gives no box.
func (l *Launcher) BootMember(ctx context.Context, p *Plan) (*Booted, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	} else if !p.HasBox() {
		return nil, l.placeMaker.Make(ctx, p)
	}
	return l.Boot(ctx, p)
}
