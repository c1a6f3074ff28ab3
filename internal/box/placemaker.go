package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/warm"
	"paddock/internal/place"
	"paddock/internal/place/checkpoint"
	"paddock/internal/place/worktree"
)

// A PlaceMaker makes worktrees and copies: those of a plan, and forks.
type PlaceMaker struct {
	nodes   node.Store
	trust   *Trust
	places  *Places
	trash   *Trash
	remover *Remover
	warm    warm.Store
	note    notifier
}

// placeFor makes the plan's places, and returns the node that its box stands on.
// After a failure none of them is left.
func (m *PlaceMaker) placeFor(ctx context.Context, p *plan.Plan) (place node.Node, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, m.remover.purgeNew(p.Made))
		}
	}()
	if p.Options.Fork {
		fork, err := m.fork(ctx, p.On.ID, "", false, checkpoint.Span{})
		if err != nil {
			return place, err
		}
		p.On, p.Made = &fork, append(p.Made, fork)
	}
	if p.On != nil || slices.ContainsFunc(p.Sources, plan.Source.MakesPlace) {
		m.trash.finishRemovals()
	}
	if p.On == nil {
		place, err = projectAt(m.nodes, p.Recipe.Base)
	} else {
		place, err = *p.On, m.places.check(ctx, *p.On)
	}
	if err != nil {
		return place, err
	}
	parent := place
	for _, s := range p.Sources {
		if !s.MakesPlace() {
			continue
		}
		if place, err = m.placeFrom(ctx, p, s, parent); err != nil {
			return place, p.WrapAt(s.Position, err)
		}
		p.Made = append(p.Made, place)
	}
	return place, nil
}

func (m *PlaceMaker) placeFrom(ctx context.Context, p *plan.Plan, s plan.Source, parent node.Node) (node.Node, error) {
	spec, err := json.Marshal(p.Recipe.Recipe)
	if err != nil {
		return parent, err
	}
	record, name := node.Record{Kind: s.PlaceKind(), Parent: parent.ID, Recipe: p.Recipe.Name, RecipeSpec: spec}, ""
	if !p.HasBox() {
		name = p.Options.Name
	}
	planned, err := m.places.planPlace(ctx, s, nil)
	if err != nil {
		return parent, err
	}
	return m.makePlace(ctx, withName(record, name, planned.Info().Origin), s.Destination, parent, warmFiller(p.Options.Warm, planned.Make))
}

// withName completes the record of a place that comes from origin. An empty name makes one up.
func withName(record node.Record, name, origin string) node.Record {
	record.ID = cmp.Or(name, node.NewID(filepath.Base(origin)))
	if record.Kind == node.Worktree {
		branch := worktree.BranchPrefix + cmp.Or(name, record.ID[strings.LastIndex(record.ID, "-")+1:])
		record.Worktree = &node.WorktreeRecord{Branch: branch, Repo: origin}
	}
	return record
}

// A filler writes the files of a new place.
type filler func(context.Context, place.Layout) (place.Notes, error)

// makePlace records a place, then fills it. Until it is marked as ready, a
// crash leaves it for the next command to clear away.
func (m *PlaceMaker) makePlace(ctx context.Context, record node.Record, at recipe.HostPath, parent node.Node, fill filler) (node.Node, error) {
	made, err := m.makeLocked(ctx, record, at, parent, fill)
	if err != nil {
		return parent, err
	}
	made.Unlock()
	return made.Node, nil
}

// makeLocked is makePlace for a caller that goes on to change the place.
func (m *PlaceMaker) makeLocked(ctx context.Context, record node.Record, at recipe.HostPath, parent node.Node, fill filler) (_ *node.Locked, err error) {
	record.Dir = at.Path
	if at.OfParent {
		record.Dir, err = locate(at, parent, parent)
	} else if at.Space != "" {
		record.Dir = filepath.Join(m.nodes.Folder(record.ID), at.Space, at.Path)
	}
	if err != nil {
		return nil, err
	}
	n, err := m.remover.claim(record)
	if err != nil {
		return nil, err
	}
	var notes place.Notes
	if err = n.MakeSpaces(); err == nil {
		notes, err = fill(ctx, layoutOf(n.Node))
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = markReady(n.Node)
	}
	if err != nil {
		_, cleanup := m.remover.removeLocked(n, Consent{Held: true, Volume: true, Purge: true})
		n.Unlock()
		return nil, errors.Join(err, cleanup)
	}
	m.note.each(notes)
	return n, nil
}
