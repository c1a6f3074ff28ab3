package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// Discard tears a workspace down, ends its credentials, and moves its files to
// the trash or, with purge, deletes them.
func (m *Manager) Discard(ctx context.Context, name string, purge bool) (trash.Entry, error) {
	l, err := m.lock(ctx, name)
	if err != nil {
		return trash.Entry{}, err
	}
	defer l.lock.Unlock()
	if l.checkCreated() == nil {
		if err := l.tearDown(ctx); err != nil {
			m.Engine.Note("skipped the teardown: " + err.Error())
		}
	}
	if ctx.Err() != nil {
		return trash.Entry{}, errInterrupted
	}
	if err := l.stopBox(ctx); err != nil {
		return trash.Entry{}, err
	}
	if err := l.revokeWorkspaceGrant(context.WithoutCancel(ctx)); err != nil {
		return trash.Entry{}, err
	}
	removal, err := m.Engine.Remover.RemoveLocked(l.lock, discarding(purge))
	return removal.Trashed, err
}

func discarding(purge bool) box.Consent {
	return box.Consent{Stop: true, Held: true, Volume: true, Purge: purge}
}

// PreviewDiscard says which entries will leave the trash to make room for a workspace.
func (m *Manager) PreviewDiscard(w *Workspace) ([]string, error) {
	return m.Engine.Trash.PreviewEviction([]*box.Tree{m.Engine.Inventory.Inspect(w.node)}, discarding(false))
}

// Restore brings back the newest workspace of the trash that a handle means,
// as it was and with new credentials, and starts it.
func (m *Manager) Restore(ctx context.Context, handle string, allowUnreviewed bool) (*Workspace, error) {
	entries, err := m.Engine.Trash.Find(handle)
	if err != nil {
		return nil, err
	}
	entry := entries[len(entries)-1]
	if _, err := m.find(entry.Name); err == nil {
		return nil, refusal.New("workspace %s exists: discard it first, then `dim workspace restore %s`", entry.Name, entry.ID)
	}
	files := filepath.Join(entry.Dir, string(node.Held))
	r, err := state.ReadJSON[Record](filepath.Join(files, recordName))
	var root Root
	if err == nil {
		root, err = m.Controller.Root(ctx, r.ProjectName)
	}
	if err == nil {
		err = r.checkCameFrom(root)
	}
	if err != nil {
		return nil, refusal.New("cannot restore workspace %s: %w\nIts files are in %s", entry.Name, err, filepath.Join(files, filesName))
	}
	if _, err := m.Engine.Trash.Restore(ctx, entry.ID); err != nil {
		return nil, err
	}
	return m.change(ctx, entry.Name, func(l locked) error {
		l.ProjectID = root.Project.ID
		if err := l.bootRestored(ctx); err != nil {
			return fmt.Errorf("workspace %s is restored, but did not start: %w", l.Name, err)
		}
		if err := l.setUpOrRecord(ctx, allowUnreviewed); err != nil {
			return fmt.Errorf("workspace %s is restored and running, but not set up: %w", l.Name, err)
		}
		return nil
	})
}

func (l locked) bootRestored(ctx context.Context) error {
	saveErr := l.setPhase(Stopped, "")
	// The workspace grant is issued in any case, as it also keeps the project from being removed.
	grantErr := l.issueWorkspaceGrant(ctx)
	if err := errors.Join(saveErr, grantErr); err != nil {
		return err
	}
	return l.bootIfStopped(ctx)
}

// checkCameFrom refuses a root that only has the name of the workspace's own. Its
// files would get the credentials of a project that they never belonged to.
func (r Record) checkCameFrom(root Root) error {
	if root.Alias != r.RootAlias {
		return fmt.Errorf("project %s has another root now", r.ProjectName)
	}
	repository, err := root.Project.Repository(root.Alias)
	if err != nil {
		return err
	}
	// A project that is removed and created again has a new ID, and its old repositories.
	if root.Project.ID != r.ProjectID && repository.CreatedAt.After(r.CreatedAt) {
		return fmt.Errorf("it belongs to an earlier project called %s", r.ProjectName)
	}
	return nil
}
