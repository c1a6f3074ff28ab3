package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/state"
)

// A Planner turns recipes into plans that can boot here. It changes nothing.
type Planner struct {
	dir     string // ~/.dabs
	nodes   node.Store
	targets *Targets
	places  *Places
}

// Warm gets ahead with the boot that a recipe will probably need.
func (pl *Planner) Warm(r recipe.Recipe, options Options) {
	target, _ := targets.BuiltIn(targets.RecordedName(cmp.Or(options.Target, r.Target)))
	if warmer, can := target.(driver.Warmer); can && r.Image != nil {
		warmer.Warm()
	}
}

// Recipes returns those that apply in the current directory.
func (pl *Planner) Recipes() (*recipe.Registry, error) {
	cwd, err := Cwd()
	if err != nil {
		return nil, err
	}
	return recipe.Load(pl.dir, cwd)
}

// Cwd returns the current directory, free of links.
func Cwd() (string, error) {
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	if err != nil {
		return "", fmt.Errorf("cannot find the current directory; cd to one that exists: %w", err)
	}
	return cwd, nil
}

// Check refuses a plan that cannot boot, before anyone is asked about it.
func (pl *Planner) Check(p *Plan) error {
	var err error
	p.driver, err = pl.targets.ForNewBox(p.target)
	switch {
	case err != nil:
	case !p.HasBox() && p.Options.Mode == Detached:
		err = errors.New("it has no image, so there is no box to detach")
	case !p.HasBox() && len(p.Options.Extra) > 0:
		err = errors.New("it has no image, so there is no box to run a command in")
	case p.HasBox() && len(p.Command) == 0 && (p.Options.Mode == Foreground || p.Options.Mode == Detached):
		err = errors.New("it has no command: add one, or boot it with --no-command")
	case p.HasBox():
		err = p.image.check(pl.dir)
	}
	if err != nil {
		return p.fault(p.Position, err)
	}
	if p.Options.Mode != Persistent {
		if err := pl.checkPlaces(p); err != nil {
			return err
		}
	}
	if err := p.checkNeeds(pl.dir); err != nil {
		return err
	}
	if err := p.checkConfinement(); err != nil {
		return err
	}
	// Paths in a space can be checked only once the node exists.
	for _, s := range p.sources {
		if s.origin.Space == "" {
			if err := s.checkOrigin(s.origin.Path); err != nil {
				return p.fault(s.Position, err)
			}
		}
	}
	for _, s := range p.sockets {
		if s.origin.Space == "" {
			if err := checkSocket(s.origin.Path); err != nil {
				return p.fault(s.Position, err)
			}
		}
	}
	return nil
}

// checkPlaces works out where a plan's places come from and go, and refuses
// those that cannot be.
func (pl *Planner) checkPlaces(p *Plan) error {
	if err := pl.bindPlace(p); err != nil {
		return p.fault(p.Position, err)
	}
	places := 0
	for _, s := range p.sources {
		if err := pl.checkPlace(p, s); err != nil {
			return p.fault(s.Position, err)
		} else if s.isPlace() {
			places++
		}
	}
	var err error
	switch {
	case !p.HasBox() && places == 0:
		err = errors.New("it has no image and makes no copy or worktree, so it would do nothing")
	case p.HasBox() && places > 1:
		err = errors.New("a box stands on one place, and this has several copy or worktree sources: keep one")
	case !p.HasBox() && places > 1 && p.Options.Name != "":
		err = errors.New("--name names one node, and this makes several places")
	case p.on == nil && state.Within(p.Base, pl.dir):
		err = errInsideState(p.Base)
	}
	if err != nil {
		return p.fault(p.Position, err)
	}
	return nil
}

func errInsideState(dir string) error {
	return fmt.Errorf("%s is inside dabs's own state, where no project, worktree or copy is made: run this from the project, or use dabs fork", dir)
}

// bindPlace puts the box on the place that was asked for, or that we are in.
func (pl *Planner) bindPlace(p *Plan) error {
	cwd, err := Cwd()
	if err != nil {
		return err
	}
	if p.Options.On != "" {
		place, err := pl.places.Find(p.Options.On)
		if err != nil {
			return err
		}
		p.on = &place
	} else if p.HasBox() {
		p.on = pl.places.worktreeAround(cwd)
	}
	if p.on == nil {
		return nil
	} else if !p.HasBox() {
		return errors.New("it has no image, so there is no box to put on a worktree")
	}
	used := false
	for i, s := range p.sources {
		here := s.origin.Space == "" && (s.origin.Path == p.Base || (s.origin.Path == cwd && p.Options.On != ""))
		switch {
		case s.kind == recipe.Worktree, s.kind == recipe.Mount && here, s.kind == recipe.Copy && p.on.Kind == node.Workdir:
			p.sources[i].bound, used = true, true
		case s.kind == recipe.Copy && here:
			p.sources[i].origin.Path, used = placePath(*p.on), true
		}
	}
	if !used && p.Options.On != "" {
		return fmt.Errorf("it has no worktree source and no mount or copy of this directory, so %s has nowhere to go", p.on.ID)
	}
	return nil
}

func (pl *Planner) checkPlace(p *Plan, s source) (err error) {
	switch {
	case len(s.Exclude) > 0 && s.kind != recipe.Copy:
		return fmt.Errorf("exclude cannot be enforced on a %s source: use copy: instead", s.kind)
	case s.At != "" && !s.isPlace():
		return fmt.Errorf("at says where a copy or worktree goes, and this is a %s source", s.kind)
	case !s.makesPlace():
		return nil
	case s.origin.Space != "":
		return fmt.Errorf("a %s cannot come from a node's space: mount it instead", s.kind)
	case p.on == nil && state.Within(s.origin.Path, pl.nodes.Dir):
		return errInsideState(s.origin.Path)
	}
	if strings.Contains(s.at.Path+"/", "/.git/") {
		return fmt.Errorf("at: %s lies in a Git directory: choose another", s.At)
	} else if err := s.checkOrigin(s.origin.Path); err != nil {
		return err
	}
	_, err = pl.places.planPlace(context.Background(), s)
	return err
}
