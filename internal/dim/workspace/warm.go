package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"paddock/internal/box"
	"paddock/internal/box/warm"
	"paddock/internal/dim/project"
	"paddock/internal/place"
	"paddock/internal/place/warmtree"
)

// warmStore returns a project's warm states, which its workspaces and CI runs share.
func warmStore(engine *box.Engine, stateRoot, name string) warm.Store {
	projects := project.NewStore(stateRoot, nil, "")
	return engine.Launcher.WarmStoreIn(filepath.Join(projects.DataDir(name), warm.DirName),
		filepath.Join(stateRoot, nodesName), filepath.Join(stateRoot, "trash"), projects.RunBoxesDir(name))
}

// WarmSource describes the setup of the settings, on the reviewed commit. The caller may put a
// commit that has not landed in its Commit.
func (s Settings) WarmSource(engine *box.Engine) box.WarmSource {
	root := s.Root
	return box.WarmSource{
		Store: warmStore(engine, s.stateRoot, root.Project.Name), Project: root.Project.Name,
		Git: root.bare().Git(), Commit: root.Commit, Base: root.Commit, BoxPath: ProjectPath,
		Checkout: func(ctx context.Context, commit, dir, earlier string) (*warmtree.Scratch, place.Notes, error) {
			scratch, err := root.bare().Scratch(ctx, root.cloneAt(commit), dir, earlier)
			return scratch, nil, err
		},
		Afresh: "dim workspace create --no-cache",
		Shared: true,
	}
}

// holdWarm gives a new workspace its state for life, as all that it writes will lie over that.
func (l locked) holdWarm(state *warm.State) error {
	if state == nil {
		return nil
	}
	l.WarmState = state.ID
	return state.Hold(l.Clone(l.Workspace).Dir)
}

// heldWarm opens the state of a workspace, or gives nil. The caller must Close it.
func (m *Manager) heldWarm(w *Workspace) (*warm.State, error) {
	held, err := warmStore(m.Engine, m.root, w.ProjectName).Held(m.Clone(w).Dir)
	if errors.Is(err, warm.ErrGone) {
		// Its own files must stay in reach.
		m.Engine.Note(fmt.Sprintf("the warm state of %s was deleted, so it lacks what the setup wrote outside %s", w.Name, ProjectPath))
		return nil, nil
	}
	return held, err
}

// WarmStates lists a project's, the last used first.
func (m *Manager) WarmStates(name string) []warm.Listed {
	return warmStore(m.Engine, m.root, name).List()
}

// PruneWarm deletes a project's states that nothing uses. With evenHeld, no workspace keeps one.
func (m *Manager) PruneWarm(name string, evenHeld bool) (removed []warm.Listed, err error) {
	store := warmStore(m.Engine, m.root, name)
	if evenHeld {
		store.Holders = nil
	}
	removed, _, err = store.Prune(false)
	return removed, err
}
