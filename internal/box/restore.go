package box

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place/access"
	"paddock/internal/place/catalog"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// Restore brings back the node of a trash entry. A box comes back as gone, with
// the files of its spaces.
func (t *Trash) Restore(ctx context.Context, handle string) (node.Node, error) {
	t.finishRemovals()
	entry, err := t.bin.Take(handle)
	if errors.Is(err, trash.ErrNoEntry) {
		return node.Node{}, t.notFound(handle)
	} else if err != nil {
		return node.Node{}, err
	}
	defer entry.Unlock()
	if _, err := t.nodes.ReadRecord(entry.Name, entry.Dir); errors.Is(err, state.ErrNewer) {
		return node.Node{}, err
	}
	record, what := t.contentsOf(entry)
	n, err := t.beginRestore(entry, record, what)
	if err != nil {
		return node.Node{}, err
	}
	defer n.Unlock()
	batch := catalog.NewBatch(t.git)
	err = t.moveBack(ctx, batch, entry, n, record, what)
	if err == nil {
		// The entry ends only once the node is on disk.
		err = batch.Flush(t.nodes.Dir)
	}
	if err != nil {
		undoErr := t.moveInto(batch, entry, n, what)
		return node.Node{}, errors.Join(fmt.Errorf("cannot restore %s: %w", entry.Name, err), undoErr)
	}
	if err := entry.Delete(); err != nil {
		return n.Node, err
	}
	if what.HalfMade {
		t.note(fmt.Sprintf("warning: %s was never finished, so files that it lacks will show as deleted", n.ID))
	}
	if what.Project != "" {
		_, err = projectAt(t.nodes, what.Project)
	}
	return n.Node, err
}

// contentsOf returns the record that an entry's node comes back with, and the
// intent that would remove it again. Both go by what the entry really holds.
func (t *Trash) contentsOf(entry *trash.Locked) (node.Record, intent) {
	record := t.recordIn(entry)
	removed, _ := readIntent(entry)
	gitDir := filepath.Join(entry.Dir, access.DirName)
	what := intent{Project: removed.Project, HalfMade: removed.HalfMade, Git: filetree.Exists(gitDir)}
	// Where the record was damaged, the place's own files say what it was.
	if opened, err := catalog.Open(t.git, gitDir); err == nil && record.Parent == "" {
		info := opened.Info()
		record.Dir, record.Parent, what.Project = info.Path, node.ProjectID(info.Origin), info.Origin
		if info.Branch != "" {
			record.Kind, record.Worktree = node.Worktree, &node.WorktreeRecord{Branch: info.Branch, Repo: info.Origin}
		}
	}
	for _, space := range slices.Concat(node.Spaces(), []node.Space{driverSpace}, sideSpacesIn(entry.Dir)) {
		if filetree.Exists(filepath.Join(entry.Dir, string(space))) {
			what.Spaces = append(what.Spaces, space)
		}
	}
	if !what.Git && ownsFiles(node.Node{Record: record}) {
		record.Dir, record.Worktree, record.Task = "", nil, nil
	}
	// A later place may merely have the name of the one that the node stood on.
	// A project is its folder, whenever it was recorded.
	if parent, err := t.nodes.Get(record.Parent); err == nil && ownsFiles(parent) && parent.Created.After(record.Created) {
		t.note(fmt.Sprintf("%s stood on an earlier %s, and comes back on its own", record.ID, parent.ID))
		record.Parent = ""
	}
	return record, what
}

// beginRestore returns the node to restore into: what the removal left on record, or a new one.
func (t *Trash) beginRestore(entry *trash.Locked, record node.Record, what intent) (*node.Locked, error) {
	left, found := t.leftOnRecord(record)
	if !found {
		return t.claimForRestore(entry, record, what)
	}
	n, err := t.nodes.Lock(left)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(what.Spaces, n.HoldsFiles) || (what.Git && ownsFiles(n.Node)) {
		n.Unlock()
		return nil, fmt.Errorf("%s has new files where the old ones would go: remove it first", record.ID)
	}
	if err := reopen(entry, what); err != nil {
		n.Unlock()
		return nil, err
	}
	return n, nil
}

func (t *Trash) claimForRestore(entry *trash.Locked, record node.Record, what intent) (*node.Locked, error) {
	if err := reopen(entry, what); err != nil {
		return nil, err
	}
	n, err := t.claim(record)
	if errors.As(err, new(nameInUse)) {
		// The remedy gives the ID, as by then the name would mean the holder's entry.
		err = fmt.Errorf("the name %q is in use: remove its holder with %s %[1]s, then run: %[3]s %s", record.ID, t.remedies.Remove, t.remedies.Restore, entry.ID)
	}
	if err != nil {
		return nil, errors.Join(err, entry.Seal(entry.Kind))
	}
	return n, nil
}

// reopen makes an entry look like a removal that was cut short, so that the next
// command takes everything back into it if the restore is killed.
func reopen(entry *trash.Locked, what intent) error {
	if err := writeIntent(entry, what); err != nil {
		return err
	}
	return entry.Unseal()
}

func (t *Trash) moveBack(ctx context.Context, batch *catalog.Batch, entry *trash.Locked, n *node.Locked, record node.Record, what intent) error {
	back := func(name string) error {
		to := filepath.Join(n.Folder, name)
		if err := filetree.Remove(to); err != nil {
			return err
		}
		return userns.Rename(filepath.Join(entry.Dir, name), to)
	}
	for _, space := range what.Spaces {
		if err := back(string(space)); err != nil {
			return err
		}
	}
	if what.Git {
		notes, err := batch.Restore(ctx, filepath.Join(entry.Dir, access.DirName))
		t.note.each(notes)
		if err != nil {
			return err
		}
		n.Dir, n.Worktree, n.Task = record.Dir, record.Worktree, record.Task
		if err := back(access.DirName); err != nil {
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
