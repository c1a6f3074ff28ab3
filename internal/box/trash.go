package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place/access"
	"paddock/internal/place/catalog"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// Trash moves removed nodes into a trash.Store and back, and keeps that within its limits.
type Trash struct {
	bin      trash.Store
	nodes    node.Store
	git      gitrepo.Store
	remedies *Remedies
	note     notifier
	// claim creates the node that an entry is restored into.
	claim func(record node.Record) (*node.Locked, error)
	// protected has the IDs of the entries that this command must not evict:
	// those that it put there, and those that its preview did not name.
	protected sync.Map
}

// An entry of the trash is laid out like a node's folder, with an intent beside.
const intentName = "intent.json"

// An intent says what a removal takes. It is written before anything moves, so
// that another command can finish the removal after a crash.
type intent struct {
	Version state.Version `json:"version"`
	Spaces  []node.Space  `json:"spaces"`
	// Git says that the node's place, or its box's Git directories, go too.
	Git        bool `json:"git"`
	KeepRecord bool `json:"keepRecord"`
	// HalfMade says that the place was not marked as ready, and so may lack files.
	HalfMade bool `json:"halfMade,omitempty"`
	// Project is the directory of the node's parent, if that is a project.
	Project string `json:"project,omitempty"`
}

// put moves part of a node into a new entry, which is on disk once the batch is flushed.
func (t *Trash) put(batch *catalog.Batch, n *node.Locked, what intent) (trash.Entry, error) {
	if _, err := trash.Cap(); err != nil {
		return trash.Entry{}, err
	}
	if what.HalfMade && t.holdsPartOf(n.Node) {
		return trash.Entry{}, fmt.Errorf("%s is %w: try again once that can be finished", n.ID, errHalfMoved)
	}
	if parent, err := t.nodes.Get(n.Parent); err == nil && !ownsFiles(parent) {
		what.Project = parent.Dir
	}
	entry, err := t.beginEntry(n.Node, what)
	if err != nil {
		return trash.Entry{}, fmt.Errorf("%w; %s --purge does without the trash", err, t.remedies.Remove)
	}
	defer entry.Unlock()
	if err := t.moveInto(batch, entry, n, what); err != nil {
		return trash.Entry{}, err
	}
	return entry.Entry, nil
}

var errHalfMoved = errors.New("half moved to the trash")

// holdsPartOf reports whether a node has an unfinished entry. It must get no second
// one, which would be the newer and so hide the files of the first from a restore.
func (t *Trash) holdsPartOf(n node.Node) bool {
	return slices.ContainsFunc(t.bin.Unsealed(), func(entry trash.Entry) bool {
		record, err := t.nodes.ReadRecord(entry.Name, entry.Dir)
		return err == nil && record.ID == n.ID && record.Created.Equal(n.Created)
	})
}

// beginEntry makes an entry with a node's record and the intent.
func (t *Trash) beginEntry(n node.Node, what intent) (_ *trash.Locked, err error) {
	entry, err := t.bin.Add(n.ID)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, entry.Delete())
			entry.Unlock()
		}
	}()
	// A link to the record is as safe from a power cut as the record.
	err = os.Link(filepath.Join(n.Folder, node.RecordName), filepath.Join(entry.Dir, node.RecordName))
	if ignoreMissing(err) != nil {
		return nil, err
	}
	return entry, writeIntent(entry, what)
}

func writeIntent(entry *trash.Locked, what intent) error {
	return state.WriteJSON(filepath.Join(entry.Dir, intentName), what)
}

func readIntent(entry *trash.Locked) (intent, error) {
	return state.ReadJSON[intent](filepath.Join(entry.Dir, intentName))
}

// moveInto carries out an intent and seals the entry. It can be repeated after a
// crash, and n is nil if the node had gone by then.
func (t *Trash) moveInto(batch *catalog.Batch, entry *trash.Locked, n *node.Locked, what intent) error {
	t.protected.Store(entry.ID, true)
	move := func(name string) error {
		to := filepath.Join(entry.Dir, name)
		if n == nil || filetree.Exists(to) {
			return nil
		}
		return ignoreMissing(userns.Rename(filepath.Join(n.Folder, name), to))
	}
	if what.Git {
		if err := move(access.DirName); err != nil {
			return err
		}
	}
	notes, err := batch.Retire(context.Background(), filepath.Join(entry.Dir, access.DirName), true)
	t.note.each(notes)
	if err != nil {
		return err
	}
	for _, space := range what.Spaces {
		if err := move(string(space)); err != nil {
			return err
		}
	}
	if n != nil {
		if err := dropNode(n, what); err != nil {
			return err
		}
	}
	return entry.Seal(string(t.recordIn(entry).Kind))
}

// dropNode ends a removal whose files have gone where they should. A node whose
// other spaces hold files stays on record.
func dropNode(n *node.Locked, what intent) error {
	if !what.KeepRecord && !n.HoldsFiles(node.Held) && !n.HoldsFiles(node.Volume) && (what.Git || !ownsFiles(n.Node)) {
		return n.Delete()
	}
	if what.Git && ownsFiles(n.Node) {
		n.Dir, n.Worktree, n.Task = "", nil, nil
		if err := n.Save(); err != nil {
			return err
		}
	}
	if err := filetree.Remove(n.Path(node.Tmp)); err != nil {
		return err
	}
	return n.MakeSpaces()
}

// recordIn returns the record of an entry's node, or makes one up if that is damaged.
func (t *Trash) recordIn(entry *trash.Locked) node.Record {
	record, err := t.nodes.ReadRecord(entry.Name, entry.Dir)
	if err != nil {
		return node.Record{ID: entry.Name, Kind: node.Workdir, Created: entry.Removed}
	}
	return record
}

// finishRemovals completes the removals, and undoes the restores, that were cut short.
func (t *Trash) finishRemovals() {
	batch := catalog.NewBatch(t.git)
	for _, entry := range t.bin.Abandoned() {
		if err := t.finishRemoval(batch, entry); err != nil {
			t.note(fmt.Sprintf("cannot finish removing %s, whose files are in %s: %v", entry.Name, entry.Dir, err))
		}
		entry.Unlock()
	}
}

func (t *Trash) finishRemoval(batch *catalog.Batch, entry *trash.Locked) error {
	// Without an intent nothing more is taken from the node.
	what, err := readIntent(entry)
	var locked *node.Locked
	if n, found := t.leftOnRecord(t.recordIn(entry)); found && err == nil {
		locked, _ = t.nodes.Lock(n)
	}
	if locked != nil {
		defer locked.Unlock()
	} else if holdsNothing(entry.Entry) {
		return entry.Delete()
	}
	if err := t.moveInto(batch, entry, locked, what); err != nil {
		return err
	}
	if err := batch.Flush(t.nodes.Dir); err != nil {
		return err
	}
	t.note(fmt.Sprintf("an interrupted command left %s half moved; it is now in the trash, and can be restored", entry.Name))
	return nil
}

// leftOnRecord finds what is left of a removed node, and not a later one of the same name.
func (t *Trash) leftOnRecord(record node.Record) (node.Node, bool) {
	n, err := t.nodes.Get(record.ID)
	return n, err == nil && n.Created.Equal(record.Created)
}

func holdsNothing(entry trash.Entry) bool {
	files, err := os.ReadDir(entry.Dir)
	return err == nil && !slices.ContainsFunc(files, os.DirEntry.IsDir)
}

// List returns what can be restored, oldest first, and changes nothing. An
// entry that has expired stays until the next removal, which names it beforehand.
func (t *Trash) List() ([]trash.Entry, error) {
	entries, err := t.bin.List()
	// A removal or a restore that was cut short can leave an entry with no files.
	return slices.DeleteFunc(entries, func(entry trash.Entry) bool { return !entry.Sealed() && holdsNothing(entry) }), err
}

// Find returns the entries that a name or an ID means, oldest first.
func (t *Trash) Find(handle string) ([]trash.Entry, error) {
	t.finishRemovals()
	entries, err := t.List()
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry trash.Entry) bool { return !entry.Matches(handle) })
	if len(entries) == 0 {
		return nil, t.notFound(handle)
	}
	return entries, nil
}

// FindTask returns the newest entry of a task that a name or an ID means. It changes nothing.
func (t *Trash) FindTask(handle string) (trash.Entry, bool) {
	entries, _ := t.List()
	for _, entry := range slices.Backward(entries) {
		if entry.Matches(handle) && filetree.Exists(filepath.Join(entry.Dir, string(taskSpace))) {
			return entry, true
		}
	}
	return trash.Entry{}, false
}

func (t *Trash) notFound(handle string) error {
	return refusal.NotFound("nothing in the trash is called %q: see %s", handle, t.remedies.ListTrash)
}

// Empty deletes every entry, and returns those that are gone.
func (t *Trash) Empty() ([]trash.Entry, error) {
	t.finishRemovals()
	entries, err := t.List()
	if err != nil {
		return nil, err
	}
	t.git.Tidy(0)
	return t.Delete(entries)
}

// Delete deletes entries for good, and returns those that are gone.
func (t *Trash) Delete(entries []trash.Entry) ([]trash.Entry, error) {
	deleted, failures := t.bin.Delete(entries)
	return deleted, errors.Join(failures...)
}
