package box

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place/checkout"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// Restore brings back the node of a trash entry. A box comes back as gone, with
// the files of its spaces.
func (e *Engine) Restore(ctx context.Context, handle string) (node.Node, error) {
	e.finishRemovals()
	bin, err := e.Trash()
	if err != nil {
		return node.Node{}, err
	}
	held, err := bin.Take(handle)
	if errors.Is(err, trash.ErrNoEntry) {
		err = e.notInTrash(handle)
	}
	if err != nil {
		return node.Node{}, err
	}
	defer held.Release()
	record := recordIn(held)
	what, _ := state.ReadJSON[intent](filepath.Join(held.Dir, intentName))
	what = intent{Version: 1, Project: what.Project}
	// A stand-in for a place's record learns what the place itself remembers.
	if site, origin, ok := e.checkouts().Recall(filepath.Join(held.Dir, checkout.DirName)); ok && record.Parent == "" {
		record.Dir, record.Parent, what.Project = site.Path, node.ProjectID(origin), origin
		if site.Branch != "" {
			record.Kind, record.Worktree = node.Worktree, &node.WorktreeRecord{Branch: site.Branch, Repo: origin}
		}
	}
	for _, space := range append(node.Spaces(), driverSpace) {
		if isThere(filepath.Join(held.Dir, string(space))) {
			what.Spaces = append(what.Spaces, space)
		}
	}
	if what.Git = isThere(filepath.Join(held.Dir, checkout.DirName)); !what.Git && ownsFiles(node.Node{Record: record}) {
		record.Dir, record.Worktree = "", nil
	}
	e.disownStranger(&record)
	n, err := e.reclaim(held, record, what)
	if err != nil {
		return node.Node{}, err
	}
	defer n.Unlock()
	sweep := e.checkouts().Sweep()
	err = e.moveBack(ctx, sweep, held, n, record, what)
	if err == nil {
		// The entry ends only once the node is on disk.
		err = e.flush(sweep)
	}
	if err != nil {
		undoErr := e.fill(sweep, held, n, what)
		return node.Node{}, errors.Join(fmt.Errorf("cannot restore %s: %w", held.Name, err), undoErr)
	}
	if err := held.Delete(); err != nil {
		return n.Node, err
	}
	if what.Project != "" {
		_, err = e.projectAt(what.Project)
	}
	return n.Node, err
}

// disownStranger keeps a node from coming back onto a later place that merely has
// the name of the one that it stood on. A project is its folder, whenever it was recorded.
func (e *Engine) disownStranger(record *node.Record) {
	parent, err := e.Nodes.Get(record.Parent)
	if err == nil && ownsFiles(parent) && parent.Created.After(record.Created) {
		e.Note(fmt.Sprintf("%s stood on an earlier %s, and comes back on its own", record.ID, parent.ID))
		record.Parent = ""
	}
}

// reclaim returns the node to restore into: what rm left on record, or a new one.
// It unseals the entry first, which then takes everything back if we are cut short.
func (e *Engine) reclaim(held *trash.Held, record node.Record, what intent) (n *node.Locked, err error) {
	if left, err := e.Nodes.Get(record.ID); err == nil && left.Created.Equal(record.Created) {
		if n, err = e.Nodes.Lock(left); err != nil {
			return nil, err
		} else if slices.ContainsFunc(what.Spaces, n.HoldsFiles) || (what.Git && ownsFiles(n.Node)) {
			n.Unlock()
			return nil, fmt.Errorf("%s has new files where the old ones would go: remove it first", record.ID)
		}
	}
	if err = state.WriteJSON(filepath.Join(held.Dir, intentName), what); err == nil {
		err = held.Unseal()
	}
	switch {
	case err != nil && n != nil:
		n.Unlock()
	case err == nil && n == nil:
		if n, err = e.claim(record, true); errors.As(err, new(nameInUse)) {
			// By then the name would mean the holder's entry.
			err = fmt.Errorf("the name %q is in use: remove its holder with %s %[1]s, then run: %[3]s %s", record.ID, e.remedies.Remove, e.remedies.Restore, held.ID)
		}
		if err != nil {
			err = errors.Join(err, held.Seal(held.Kind))
		}
	}
	return n, err
}

func (e *Engine) moveBack(ctx context.Context, sweep *checkout.Sweep, held *trash.Held, n *node.Locked, record node.Record, what intent) error {
	back := func(name string) error {
		to := filepath.Join(n.Folder, name)
		if err := filetree.Remove(to); err != nil {
			return err
		}
		return userns.Rename(filepath.Join(held.Dir, name), to)
	}
	for _, space := range what.Spaces {
		if err := back(string(space)); err != nil {
			return err
		}
	}
	if what.Git {
		notes, err := sweep.Revive(ctx, filepath.Join(held.Dir, checkout.DirName))
		if e.tell(notes); err != nil {
			return err
		}
		n.Dir, n.Worktree = record.Dir, record.Worktree
		if err := back(checkout.DirName); err != nil {
			return err
		}
		if err := markReady(n.Node); err != nil {
			return err
		}
		if err := n.Save(); err != nil {
			return err
		}
	}
	return n.MakeSpaces()
}
