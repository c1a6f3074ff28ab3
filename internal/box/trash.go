package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place/checkout"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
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
	return trash.Open(e.trashDir())
}

func (e *Engine) trashDir() string { return filepath.Join(filepath.Dir(e.Nodes.Dir), "trash") }

// toTrash moves part of a node into a new entry, which is on disk after flush.
func (e *Engine) toTrash(sweep *checkout.Sweep, n *node.Locked, what intent) (trash.Entry, error) {
	bin, err := e.Trash()
	if err != nil {
		return trash.Entry{}, err
	}
	held, err := bin.Add(n.ID)
	if err != nil {
		return trash.Entry{}, fmt.Errorf("%w; %s --purge does without the trash", err, e.remedies.Remove)
	}
	defer held.Release()
	if parent, err := e.Nodes.Get(n.Parent); err == nil && !ownsFiles(parent) {
		what.Project = parent.Dir
	}
	what.Version = 1
	// A link to the record is as safe from a power cut as the record.
	err = os.Link(filepath.Join(n.Folder, node.RecordName), filepath.Join(held.Dir, node.RecordName))
	if err = ignoreMissing(err); err == nil {
		err = state.WriteJSON(filepath.Join(held.Dir, intentName), what)
	}
	if err != nil {
		return trash.Entry{}, errors.Join(fmt.Errorf("%w; %s --purge does without the trash", err, e.remedies.Remove), held.Delete())
	}
	if err := e.fill(sweep, held, n, what); err != nil {
		return trash.Entry{}, err
	}
	return held.Entry, nil
}

// flush waits until what a sweep has moved, to the trash or from it, is on disk.
func (e *Engine) flush(sweep *checkout.Sweep) error {
	return sweep.Flush(e.Nodes.Dir)
}

// fill can be repeated. n is nil once the node is gone.
func (e *Engine) fill(sweep *checkout.Sweep, held *trash.Held, n *node.Locked, what intent) error {
	e.spared.Store(held.ID, true)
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
	notes, err := sweep.Retire(context.Background(), filepath.Join(held.Dir, checkout.DirName), true)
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
	sweep := e.checkouts().Sweep()
	for _, held := range bin.Abandoned() {
		what, intentErr := state.ReadJSON[intent](filepath.Join(held.Dir, intentName))
		var locked *node.Locked
		if n, err := e.Nodes.Get(held.Name); err == nil && intentErr == nil && n.Created.Equal(recordIn(held).Created) {
			locked, _ = e.Nodes.Lock(n)
		}
		if holdsNothing(held) && locked == nil {
			err = held.Delete()
		} else {
			err = e.finishRemoval(sweep, held, locked, what)
		}
		if err != nil {
			e.Note(fmt.Sprintf("cannot finish removing %s, whose files are in %s: %v", held.Name, held.Dir, err))
		}
		if held.Release(); locked != nil {
			locked.Unlock()
		}
	}
}

func (e *Engine) finishRemoval(sweep *checkout.Sweep, held *trash.Held, n *node.Locked, what intent) error {
	if err := e.fill(sweep, held, n, what); err != nil {
		return err
	}
	if err := e.flush(sweep); err != nil {
		return err
	}
	e.Note(fmt.Sprintf("an interrupted command left %s half moved; it is now in the trash, and can be restored", held.Name))
	return nil
}

func holdsNothing(held *trash.Held) bool {
	entries, err := os.ReadDir(held.Dir)
	return err == nil && !slices.ContainsFunc(entries, os.DirEntry.IsDir)
}

func isThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
