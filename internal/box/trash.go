package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/checkout"
	"paddock/internal/filetree"
	"paddock/internal/node"
	"paddock/internal/state"
	"paddock/internal/trash"
	"paddock/internal/userns"
)

// An entry of the trash is laid out like a node's folder, with an intent beside.
const intentName = "intent.json"

// An intent says what a removal takes, so that another command can finish it.
type intent struct {
	Version int          `json:"version"`
	Spaces  []node.Space `json:"spaces"`
	// Git says that the node's place, or its box's Git directories, go too.
	Git        bool `json:"git"`
	KeepRecord bool `json:"keepRecord"`
	// Project is the directory of the node's parent, if that is a project.
	Project string `json:"project,omitempty"`
}

// Trash returns the trash of this user's nodes.
func (e *Engine) Trash() (trash.Trash, error) {
	return trash.Open(filepath.Join(filepath.Dir(e.Nodes.Dir), "trash"))
}

// toTrash moves part of a node into a new entry.
func (e *Engine) toTrash(n *node.Locked, what intent) (trash.Entry, error) {
	bin, err := e.Trash()
	if err != nil {
		return trash.Entry{}, err
	}
	held, err := bin.Add(n.ID)
	if err != nil {
		return trash.Entry{}, fmt.Errorf("%w; rm --purge does without the trash", err)
	}
	defer held.Release()
	if parent, err := e.Nodes.Get(n.Parent); err == nil && !ownsFiles(parent) {
		what.Project = parent.Dir
	}
	what.Version = 1
	// A link to the record is as safe from a power cut as the record.
	err = os.Link(filepath.Join(n.Folder, node.RecordName), filepath.Join(held.Dir, node.RecordName))
	if err = ignoreMissing(err); err == nil {
		err = state.WriteJSONUnsynced(filepath.Join(held.Dir, intentName), what)
	}
	if err != nil {
		return trash.Entry{}, errors.Join(fmt.Errorf("%w; rm --purge does without the trash", err), held.Delete())
	}
	err = e.fill(held, n, what)
	return held.Entry, err
}

// fill can be repeated. n is nil once the node is gone.
func (e *Engine) fill(held *trash.Held, n *node.Locked, what intent) error {
	move := func(name string) error {
		from, to := filepath.Join(n.Folder, name), filepath.Join(held.Dir, name)
		if _, err := os.Lstat(to); err == nil {
			return nil
		}
		return ignoreMissing(userns.Rename(from, to))
	}
	if n != nil && what.Git {
		if err := move(checkout.DirName); err != nil {
			return err
		}
	}
	notes, err := e.checkouts().Retire(context.Background(), filepath.Join(held.Dir, checkout.DirName), true)
	if e.tell(notes); err != nil {
		return err
	}
	if n != nil {
		for _, space := range what.Spaces {
			err = errors.Join(err, move(string(space)))
		}
		if err == nil {
			err = shed(n, what)
		}
	}
	if err != nil {
		return err
	}
	return held.Seal(string(recordIn(held).Kind))
}

// shed ends a removal whose files have gone where they should. A node whose
// other spaces hold files stays on record.
func shed(n *node.Locked, what intent) error {
	if !what.KeepRecord && !n.HoldsFiles(node.Held) && !n.HoldsFiles(node.Volume) && (what.Git || !ownsFiles(n.Node)) {
		return n.Delete()
	}
	if what.Git && ownsFiles(n.Node) {
		n.Dir, n.Worktree = "", nil
		if err := n.Save(); err != nil {
			return err
		}
	}
	return errors.Join(filetree.Remove(n.Path(node.Tmp)), n.MakeSpaces())
}

// recordIn returns the record of an entry's node, or a stand-in for a damaged one.
func recordIn(held *trash.Held) node.Record {
	record, err := state.ReadJSON[node.Record](filepath.Join(held.Dir, node.RecordName))
	if err != nil || record.ID != held.Name {
		return node.Record{ID: held.Name, Kind: node.Workdir, Created: held.Removed}
	}
	return record
}

// finishRemovals completes the removals, and undoes the restores, that were cut short.
func (e *Engine) finishRemovals() {
	bin, err := e.Trash()
	if err != nil {
		return
	}
	for _, held := range bin.Abandoned() {
		what, intentErr := state.ReadJSON[intent](filepath.Join(held.Dir, intentName))
		var locked *node.Locked
		if n, err := e.Nodes.Get(held.Name); err == nil && intentErr == nil && n.Created.Equal(recordIn(held).Created) {
			locked, _ = e.Nodes.Lock(n)
		}
		if holdsNothing(held) && locked == nil {
			err = held.Delete()
		} else if err = e.fill(held, locked, what); err == nil {
			e.Note(fmt.Sprintf("an interrupted command left %s half moved; it is now in the trash, and can be restored", held.Name))
		}
		if err != nil {
			e.Note(fmt.Sprintf("cannot finish removing %s, whose files are in %s: %v", held.Name, held.Dir, err))
		}
		if held.Release(); locked != nil {
			locked.Unlock()
		}
	}
}

func holdsNothing(held *trash.Held) bool {
	entries, err := os.ReadDir(held.Dir)
	return err == nil && !slices.ContainsFunc(entries, os.DirEntry.IsDir)
}

// ListTrash returns what can be restored, oldest first.
func (e *Engine) ListTrash() ([]trash.Entry, error) {
	e.finishRemovals()
	bin, err := e.Trash()
	if err == nil {
		err = e.evictTrash()
	}
	if err != nil {
		return nil, err
	}
	return bin.List()
}

// evictTrash applies the trash's limits, and names what they take.
func (e *Engine) evictTrash() error {
	bin, err := e.Trash()
	if err != nil {
		return err
	}
	now := time.Now()
	evicted, err := bin.Evict(now)
	for _, entry := range evicted {
		why := "the trash is over its cap (" + trash.CapVariable + ")"
		if now.After(entry.Expires) {
			why = "its seven days are over"
		}
		e.Note(fmt.Sprintf("%s is deleted from the trash, as %s", entry.ID, why))
	}
	e.checkouts().Tidy(false)
	return err
}

// EmptyTrash deletes every entry, and the spare trees.
func (e *Engine) EmptyTrash() ([]trash.Entry, error) {
	e.finishRemovals()
	bin, err := e.Trash()
	if err != nil {
		return nil, err
	}
	e.checkouts().Tidy(true)
	return bin.Empty()
}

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
		err = fmt.Errorf("%w: see dabs trash", err)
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
	n, err := e.reclaim(held, record, what)
	if err != nil {
		return node.Node{}, err
	}
	defer n.Unlock()
	if err = e.moveBack(ctx, held, n, record, what); err != nil {
		return node.Node{}, errors.Join(fmt.Errorf("cannot restore %s: %w", held.Name, err), e.fill(held, n, what))
	}
	if what.Project != "" {
		_, err = e.projectAt(what.Project)
	}
	return n.Node, errors.Join(err, held.Delete())
}

func isThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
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
	if err = state.WriteJSONUnsynced(filepath.Join(held.Dir, intentName), what); err == nil {
		err = held.Unseal()
	}
	switch {
	case err != nil && n != nil:
		n.Unlock()
	case err == nil && n == nil:
		if n, err = e.claim(record, true); errors.As(err, new(nameInUse)) {
			// By then the name would mean the holder's entry.
			err = fmt.Errorf("the name %q is in use: remove its holder with dabs rm %[1]s, then run: dabs restore %s", record.ID, held.ID)
		}
		if err != nil {
			err = errors.Join(err, held.Seal(held.Kind))
		}
	}
	return n, err
}

func (e *Engine) moveBack(ctx context.Context, held *trash.Held, n *node.Locked, record node.Record, what intent) error {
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
		notes, err := e.checkouts().Revive(ctx, filepath.Join(held.Dir, checkout.DirName))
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
