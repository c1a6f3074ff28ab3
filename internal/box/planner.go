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
	"paddock/internal/box/plan"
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
func (pl *Planner) Warm(r recipe.Recipe, options plan.Options) {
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

// Plan resolves a recipe, and refuses it if it cannot boot, before anyone is asked about it.
func (pl *Planner) Plan(entry recipe.Entry, options plan.Options) (*plan.Plan, error) {
	p, err := plan.Resolve(entry, options)
	if err != nil {
		return nil, err
	}
	p.Target, err = pl.targets.ForNewBox(p.TargetName)
	if err != nil {
		return nil, p.Wrap(err)
	}
	if err := p.CheckImageAndCommand(pl.dir); err != nil {
		return nil, err
	}
	if options.Mode != plan.Persistent {
		if err := pl.checkPlaces(p); err != nil {
			return nil, err
		}
	}
	if err := pl.checkSetup(p); err != nil {
		return nil, err
	}
	return p, p.CheckAccess(pl.dir)
}

// checkPlaces works out where a plan's places come from and go, and refuses
// those that cannot be.
func (pl *Planner) checkPlaces(p *plan.Plan) error {
	bind := pl.bindPlace
	if p.Options.Task != nil {
		bind = pl.bindTask
	}
	if err := bind(p); err != nil {
		return p.Wrap(err)
	}
	places := 0
	for _, s := range p.Sources {
		if err := pl.checkPlace(p, s); err != nil {
			return p.WrapAt(s.Position, err)
		} else if s.IsPlace() && (p.Options.Task == nil || !s.Bound) {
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
	case p.On == nil && state.Within(p.Recipe.Base, pl.dir):
		err = errInsideState(p.Recipe.Base)
	}
	return p.Wrap(err)
}

func errInsideState(dir string) error {
	return fmt.Errorf("%s is inside dabs's own state, where no project, worktree or copy is made: run this from the project, or use dabs fork", dir)
}

// bindPlace puts the box on the place that was asked for, or that we are in.
func (pl *Planner) bindPlace(p *plan.Plan) error {
	cwd, err := Cwd()
	if err != nil {
		return err
	}
	if p.Options.On != "" {
		place, err := pl.places.Find(p.Options.On)
		if err != nil {
			return err
		}
		p.On = &place
	} else if p.HasBox() {
		p.On = pl.places.worktreeAround(cwd)
	}
	if p.On == nil {
		return nil
	} else if !p.HasBox() {
		return errors.New("it has no image, so there is no box to put on a worktree")
	}
	used := false
	for i, s := range p.Sources {
		here := s.Host.Space == "" && (s.Host.Path == p.Recipe.Base || (s.Host.Path == cwd && p.Options.On != ""))
		switch {
		case s.Kind == recipe.Worktree, s.Kind == recipe.Mount && here, s.Kind == recipe.Copy && p.On.Kind == node.Workdir:
			p.Sources[i].Bound, used = true, true
		case s.Kind == recipe.Copy && here:
			p.Sources[i].Host.Path, used = placePath(*p.On), true
		}
	}
	if !used && p.Options.On != "" {
		return fmt.Errorf("it has no worktree source and no mount or copy of this directory, so %s has nowhere to go", p.On.ID)
	}
	return nil
}

func (pl *Planner) checkPlace(p *plan.Plan, s plan.Source) (err error) {
	switch {
	case len(s.Exclude) > 0 && s.Kind != recipe.Copy:
		return fmt.Errorf("exclude cannot be enforced on a %s source: use copy: instead", s.Kind)
	case s.At != "" && !s.IsPlace():
		return fmt.Errorf("at says where a copy or worktree goes, and this is a %s source", s.Kind)
	case !s.MakesPlace():
		return nil
	case s.Host.Space != "":
		return fmt.Errorf("a %s cannot come from a node's space: mount it instead", s.Kind)
	case p.On == nil && state.Within(s.Host.Path, pl.nodes.Dir):
		return errInsideState(s.Host.Path)
	}
	if strings.Contains(s.Destination.Path+"/", "/.git/") {
		return fmt.Errorf("at: %s lies in a Git directory: choose another", s.At)
	} else if err := s.CheckHostPath(s.Host.Path); err != nil {
		return err
	}
	_, err = pl.places.planPlace(context.Background(), s, p.Options.Task)
	return err
}
