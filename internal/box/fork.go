package box

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/place"
	"paddock/internal/place/checkpoint"
	"paddock/internal/sys/filetree"
)

// Fork makes a second place with the files of the one that a handle means.
// An empty name makes one up. A task's fork is a stopped task, with the same conversation.
func (m *PlaceMaker) Fork(ctx context.Context, handle, name string) (node.Node, error) {
	return m.fork(ctx, handle, name, true, checkpoint.Span{})
}

// ForkSpan is Fork with only the work up to one checkpoint, or after another.
func (m *PlaceMaker) ForkSpan(ctx context.Context, handle, name string, span checkpoint.Span) (node.Node, error) {
	return m.fork(ctx, handle, name, true, span)
}

func (m *PlaceMaker) fork(ctx context.Context, handle, name string, withTask bool, span checkpoint.Span) (node.Node, error) {
	m.trash.finishRemovals()
	original, err := m.places.Find(handle)
	if err == nil && name != "" {
		err = node.CheckName(name)
	}
	if err != nil {
		return original, err
	}
	files, err := m.places.filesOf(ctx, original)
	if err != nil {
		return original, err
	}
	record := node.Record{Kind: original.Kind, Parent: original.Parent, Recipe: original.Recipe, RecipeSpec: original.RecipeSpec}
	if withTask && original.Task != nil {
		record.Task, name = original.Task, cmp.Or(name, node.NewID(original.ID))
		if err := node.CheckTaskName(name); err != nil {
			return original, err
		}
	}
	fork, at := withName(record, name, files.Info().Origin), plan.DefaultDestination(original.Kind)
	return m.makePlace(ctx, fork, at, node.Node{}, func(ctx context.Context, layout place.Layout) (place.Notes, error) {
		locked, err := m.nodes.Lock(original)
		if err != nil {
			return nil, fmt.Errorf("%s was removed in the meantime: %w", original.ID, err)
		}
		defer locked.Unlock()
		endFork, err := m.trust.beginFork(original, layout.Path)
		if err != nil {
			return nil, err
		}
		defer endFork()
		if conversation := original.Path(AgentFolder); record.Task != nil && filetree.IsRealDir(conversation) {
			// No box would end the fork's copy of the login, and logging out would not reach it.
			loginFile := loginFileOf(original)
			copier := filetree.Copier{Skip: func(path string) bool { return path == loginFile }}
			if err := copier.Tree(ctx, conversation, filepath.Join(m.nodes.Folder(fork.ID), AgentFolder)); err != nil {
				return nil, place.ExplainUnreadable(err)
			}
		}
		notes, err := m.places.forkFiles(ctx, original, files, layout, span)
		if err != nil {
			return notes, err
		}
		return notes, holdLike(m.warm, original, layout)
	})
}

// PlanFork plans an idle box like the given one, on a fork of its place.
func (pl *Planner) PlanFork(original node.Node, name string) (*plan.Plan, error) {
	place, err := pl.places.Find(original.ID)
	if err != nil {
		return nil, err
	}
	project := place
	for ownsFiles(project) {
		if project, err = pl.nodes.Get(project.Parent); err != nil {
			return nil, fmt.Errorf("the project of %s is not on record: fork its place, %s, instead", original.ID, place.ID)
		}
	}
	var entry recipe.Entry
	registry, err := recipe.Load(pl.dir, project.Dir)
	if err == nil {
		entry, err = registry.Find(original.Recipe)
	}
	if err != nil {
		// It was given by path, or has been deleted.
		var recorded bool
		if entry, recorded = recordedRecipe(original, project.Dir); !recorded {
			return nil, err
		}
	}
	return pl.Plan(entry, plan.Options{Mode: plan.Idle, Name: name, On: place.ID, Fork: true, Target: pl.targets.Of(original).Name()})
}

// recordedRecipe returns the recipe that a node was made with. It counts as a
// project's, whoever wrote it, so that trust is asked for afresh.
func recordedRecipe(n node.Node, base string) (entry recipe.Entry, recorded bool) {
	entry = recipe.Entry{Name: n.Recipe, Layer: recipe.Project, Base: base}
	entry.Position.File = filepath.Join(base, "dabs.yaml")
	err := json.Unmarshal(n.RecipeSpec, &entry.Recipe)
	return entry, err == nil
}
