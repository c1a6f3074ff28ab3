package plan

import (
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
	return p.Wrap(p.Image.Check(stateDir))
}

// CheckAccess refuses what the box could not be given: by its Target, or from
// this machine. The plan's sources must have been bound to its place.
func (p *Plan) CheckAccess(stateDir string) error {
	if !p.HasBox() {
		return p.checkHostPaths()
	}
	_, syncs := p.Target.(driver.Syncer)
	for _, s := range p.Sources {
		if syncs && !s.IsPlace() && !s.Bound {
			return p.WrapAt(s.Position, fmt.Errorf("a live %s cannot reach the server %s: use worktree: or copy:, whose work comes back", s.Kind, p.TargetName))
		}
	}
	if err := p.checkNeeds(stateDir); err != nil {
		return p.Wrap(err)
	}
	if err := p.checkTools(); err != nil {
		return err
	}
	if err := p.checkOverlaps(); err != nil {
		return p.Wrap(err)
	}
	if err := p.checkSecretFiles(); err != nil {
		return err
	}
	return p.checkHostPaths()
}

// checkHostPaths leaves out those in a space, which can be checked only once the node exists.
func (p *Plan) checkHostPaths() error {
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

// checkOverlaps refuses mounts that are in the way of Paddock's own.
func (p *Plan) checkOverlaps() error {
	inUse := p.Recipe.Publish || len(p.secrets) > 0 || p.Options.Task != nil || p.Recipe.Agent != nil
	for _, target := range p.mountPoints() {
		for _, ours := range []string{gateway.PublishSocket, gateway.ForwardPath, authority.PublicDir} {
			if state.Within(*target, ours) || inUse && state.Within(ours, *target) {
				return fmt.Errorf("box path %s overlaps %s, which dabs needs: choose another", *target, ours)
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
