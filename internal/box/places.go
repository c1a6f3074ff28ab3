package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/driver"
	"paddock/internal/node"
	"paddock/internal/recipe"
	"paddock/internal/state"
)

// checkPlaces refuses sources that cannot become places.
func (e *Engine) checkPlaces(p *Plan) error {
	for _, s := range p.sources {
		if s.kind == recipe.Copy || s.kind == recipe.Worktree {
			return p.fault(s.Position, fmt.Errorf("%s sources are not supported: use mount", s.kind))
		}
	}
	if !p.HasBox() {
		return p.fault(p.Position, errors.New("it has no image and makes no copy or worktree, so it would do nothing"))
	}
	return nil
}

// placeFor returns the node that the plan's box stands on.
func (e *Engine) placeFor(_ context.Context, p *Plan) (node.Node, error) {
	return e.projectAt(p.Base)
}

// projectAt returns the one node of a directory, and records it if it is new.
func (e *Engine) projectAt(dir string) (node.Node, error) {
	record := node.Record{ID: node.ProjectID(dir), Kind: node.Project, Dir: dir}
	for {
		project, err := e.Nodes.Get(record.ID)
		if err == nil {
			// Even a damaged one keeps its spaces, and its children stay listed.
			return project, nil
		}
		created, err := e.Nodes.Create(record)
		if err == nil {
			defer created.Unlock()
			return created.Node, created.MakeSpaces()
		} else if !errors.Is(err, node.ErrTaken) {
			return project, err
		}
	}
}

// mountsFor turns the plan's sources into binds, creating what mkmount names.
func (e *Engine) mountsFor(p *Plan, box, place node.Node) ([]driver.Mount, error) {
	var mounts []driver.Mount
	for _, s := range p.sources {
		path, err := locate(s.origin, box, place)
		if err == nil {
			err = s.checkOrigin(path)
		}
		if _, missing := os.Stat(path); err == nil && missing != nil {
			err = os.MkdirAll(path, state.DirMode)
		}
		if err != nil {
			return nil, p.fault(s.Position, err)
		}
		mounts = append(mounts, driver.Mount{Source: path, Target: s.target, ReadOnly: s.ReadOnly})
	}
	return mounts, nil
}

// locate finishes a host path that may lie in a space of the box or its place.
func locate(origin recipe.HostPath, box, place node.Node) (string, error) {
	if origin.Space == "" {
		return origin.Path, nil
	}
	owner := box
	if origin.OfParent {
		owner = place
	}
	space, err := state.RealPath(owner.Path(node.Space(origin.Space)))
	if err == nil {
		err = os.MkdirAll(space, state.DirMode)
	}
	if err != nil {
		return "", err
	}
	// An earlier box may have left a link there.
	path, err := state.RealPath(filepath.Join(space, origin.Path))
	if err == nil && !state.Within(path, space) {
		err = fmt.Errorf("%s is a link that leaves its space: remove it", filepath.Join(space, origin.Path))
	}
	return path, err
}
