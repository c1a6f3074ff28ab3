package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/state"
)

// CheckImageAndCommand refuses a plan that has nothing to run in its mode, or an image that cannot be made.
func (p *Plan) CheckImageAndCommand(stateDir string) error {
	mode := p.Options.Mode
	switch {
	case !p.HasBox() && mode == Detached:
		return p.Wrap(errors.New("it has no image, so there is no box to detach"))
	case !p.HasBox() && len(p.Options.Extra) > 0:
		return p.Wrap(errors.New("it has no image, so there is no box to run a command in"))
	case !p.HasBox():
		return nil
	case len(p.Recipe.Command) == 0 && (mode == Foreground || mode == Detached):
		return p.Wrap(errors.New("it has no command: add one, or boot it with --no-command"))
	}
	if err := p.Image.Check(stateDir); err != nil {
		return p.Wrap(err)
	}
	return nil
}

// CheckAccess refuses what the box could not be given: by its Target, or from
// this machine. The plan's sources must have been bound to its place.
func (p *Plan) CheckAccess(stateDir string) error {
	if err := p.checkNeeds(stateDir); err != nil {
		return err
	}
	if err := p.checkOverlaps(); err != nil {
		return p.Wrap(err)
	}
	if err := p.checkSecretFiles(); err != nil {
		return err
	}
	// Paths in a space can be checked only once the node exists.
	for _, s := range p.Sources {
		if s.Host.Space == "" {
			if err := s.CheckHostPath(s.Host.Path); err != nil {
				return p.WrapAt(s.Position, err)
			}
		}
	}
	for _, s := range p.Sockets {
		if s.Host.Space == "" {
			if err := CheckSocket(s.Host.Path); err != nil {
				return p.WrapAt(s.Position, err)
			}
		}
	}
	return nil
}

// WritesInPlace reports whether a checked plan's box could change the project's
// own files, or those of a worktree that the caller is in but did not ask for.
func (p *Plan) WritesInPlace() bool {
	return slices.ContainsFunc(p.Sources, func(s Source) bool {
		switch {
		case s.ReadOnly || s.MakesPlace() || s.Host.Space != "":
			return false
		case s.Bound:
			return p.Options.On == ""
		}
		return state.Within(s.Host.Path, p.Recipe.Base) || state.Within(p.Recipe.Base, s.Host.Path)
	})
}

// checkNeeds refuses a box that its target cannot give all that the plan asks
// for.
func (p *Plan) checkNeeds(stateDir string) error {
	if !p.HasBox() {
		return nil
	}
	if _, syncs := p.Target.(driver.Syncer); syncs {
		for _, s := range p.Sources {
			if !s.IsPlace() && !s.Bound {
				return p.WrapAt(s.Position, fmt.Errorf("a live %s cannot reach the server %s: use worktree: or copy:, whose work comes back", s.Kind, p.TargetName))
			}
		}
	}
	needs, err := p.needs(stateDir)
	if err == nil {
		err = p.Target.Check(context.Background(), needs)
	}
	if err != nil {
		return p.Wrap(err)
	}
	return nil
}

// checkOverlaps refuses mounts that are in the way of Paddock's own.
func (p *Plan) checkOverlaps() error {
	var targets []string
	for _, s := range p.Sources {
		targets = append(targets, s.BoxPath)
	}
	for _, s := range p.Sockets {
		targets = append(targets, s.BoxPath)
	}
	inUse := p.Recipe.Publish || len(p.Recipe.Secrets) > 0
	for _, target := range targets {
		for _, ours := range []string{gateway.PublishSocket, gateway.ForwardPath, authority.PublicDir} {
			if state.Within(target, ours) || inUse && target != "" && state.Within(ours, target) {
				return fmt.Errorf("box path %s overlaps %s, which dabs needs: choose another", target, ours)
			}
		}
	}
	return nil
}

// CheckCount refuses a checked plan whose boxes would be in each other's way.
func (p *Plan) CheckCount() error {
	for _, s := range p.Sources {
		var err error
		switch {
		case s.Bound:
			err = fmt.Errorf("--count gives each box a place of its own, and here all would share %s", p.On.ID)
		case s.IsPlace() && (s.Destination.Space == "" || s.Destination.OfParent):
			err = errors.New("--count gives each box a place of its own, and its at: names only one")
		case s.Kind == recipe.Mount && !s.ReadOnly && s.Host.Space == "" && !slices.ContainsFunc(p.Sources, Source.IsPlace):
			err = errors.New("--count gives each box a place of its own, and all would write to this mount: use a worktree: or copy: source")
		}
		if err != nil {
			return p.WrapAt(s.Position, err)
		}
	}
	if i := slices.IndexFunc(p.Recipe.Ports, func(port string) bool { return strings.Contains(port, ":") }); i >= 0 {
		return p.Wrap(fmt.Errorf("only one box can have the port %s: give just the box's side, and each gets a free one", p.Recipe.Ports[i]))
	}
	return nil
}
