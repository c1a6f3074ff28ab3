package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// RecordName is the record's file in a node's folder.
const RecordName = "dabs-node.json"

// ErrTaken means that a node with that id exists.
var ErrTaken = errors.New("the name is taken")

// A Store is the folder of all nodes. A node's folder is also its lock, held
// while the node is made, changed or removed. The record is the first thing in
// it and the last, so that a crash leaves nothing unlisted.
type Store struct{ Dir string }

// Folder returns where the node with that id is, or would be.
func (s Store) Folder(id string) string { return filepath.Join(s.Dir, id) }

// Get reads one node. A folder whose record is unreadable gives a Damaged node.
func (s Store) Get(id string) (Node, error) {
	if id == "" || id == "." || id == ".." || strings.ContainsAny(id, "/\x00") || len(id) > 255 {
		return Node{}, fs.ErrNotExist
	}
	n, err := s.read(id)
	if !errors.Is(err, fs.ErrNotExist) {
		return n, nil
	}
	lock, err := state.TryLockDir(n.Folder)
	if err != nil {
		// Absent, or being made or removed this instant.
		return Node{}, fs.ErrNotExist
	}
	defer lock.Unlock()
	if isBlank(n.Folder) {
		return Node{}, fs.ErrNotExist
	}
	n, _ = s.read(id)
	return n, nil
}

// RemoveIfBlank deletes a folder that a killed command left without a record.
func (s Store) RemoveIfBlank(id string) {
	lock, err := state.TryLockDir(s.Folder(id))
	if err != nil {
		return
	}
	defer lock.Unlock()
	if isBlank(s.Folder(id)) {
		_ = os.RemoveAll(s.Folder(id))
	}
}

// read returns a Damaged node along with any error.
func (s Store) read(id string) (Node, error) {
	folder := s.Folder(id)
	record, err := s.ReadRecord(id, folder)
	if err != nil {
		return Node{Record{ID: id, Kind: Damaged}, folder, err}, err
	}
	return Node{Record: record, Folder: folder}, nil
}

// ReadRecord reads a node's record from dir, which is its folder or an entry of the trash.
func (s Store) ReadRecord(id, dir string) (Record, error) {
	path := filepath.Join(dir, RecordName)
	record, err := state.ReadJSON[Record](path)
	if err != nil {
		return Record{}, err
	}
	if record.ID != id || !slices.Contains([]Kind{Project, Workdir, Worktree, Box}, record.Kind) {
		return Record{}, fmt.Errorf("%w %s: it lacks this node's id or a kind", state.ErrDamaged, path)
	}
	if record.Version == 0 {
		record.convertFromDabs06(s.Folder(id))
	}
	return record, nil
}

// isBlank reports whether a folder holds at most an unfinished record.
func isBlank(folder string) bool {
	entries, err := os.ReadDir(folder)
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() == RecordName || !strings.Contains(e.Name(), RecordName)
	})
}

// IDs lists the folders of the store, some of which may hold no node.
func (s Store) IDs() ([]string, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// List returns every node, oldest first.
func (s Store) List() ([]Node, error) {
	ids, err := s.IDs()
	var nodes []Node
	for _, id := range ids {
		if n, err := s.Get(id); err == nil {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, ByAge)
	return nodes, err
}

// ByAge orders nodes oldest first.
func ByAge(a, b Node) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) }

// Find returns the one node that a handle means.
func (s Store) Find(handle string) (Node, error) {
	if n, err := s.Get(handle); err == nil {
		return n, nil
	}
	nodes, err := s.List()
	if err == nil {
		nodes, err = Match(nodes, handle)
	}
	if err != nil {
		return Node{}, err
	}
	return Only(nodes, handle)
}

// A Locked node is ours to change until Unlock.
type Locked struct {
	Node
	*state.Lock
}

// Create claims the record's id, or gives ErrTaken. It waits for a command that
// is making or removing a node of that id.
func (s Store) Create(record Record) (*Locked, error) {
	folder := s.Folder(record.ID)
	for {
		err := os.Mkdir(folder, state.DirMode)
		if errors.Is(err, fs.ErrNotExist) {
			err = os.MkdirAll(folder, state.DirMode)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		lock, err := state.LockDir(folder)
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed while we waited
		} else if err != nil {
			return nil, err
		}
		if !isBlank(folder) {
			lock.Unlock()
			return nil, ErrTaken
		}
		if record.Created.IsZero() {
			record.Created = time.Now().UTC()
		}
		n := &Locked{Node{Record: record, Folder: folder}, lock}
		if err := n.Save(); err != nil {
			_ = os.Remove(folder)
			lock.Unlock()
			return nil, err
		}
		return n, nil
	}
}

// Lock waits for a node and reads it again. It gives an fs.ErrNotExist if the
// node has gone, even if another has taken its name since.
func (s Store) Lock(n Node) (*Locked, error) { return s.lock(n, state.LockDir) }

// TryLock is Lock, but gives state.ErrLocked instead of waiting.
func (s Store) TryLock(n Node) (*Locked, error) { return s.lock(n, state.TryLockDir) }

func (s Store) lock(n Node, take func(path string) (*state.Lock, error)) (*Locked, error) {
	lock, err := take(n.Folder)
	if err != nil {
		return nil, err
	}
	current, _ := s.read(n.ID)
	if current.Kind != Damaged && !current.Created.Equal(n.Created) {
		lock.Unlock()
		return nil, fs.ErrNotExist
	}
	return &Locked{current, lock}, nil
}

// Save writes the record. It waits for the disk only for a place or a persistent
// box: the other records describe nothing that outlasts a power cut.
func (n *Locked) Save() error {
	path := filepath.Join(n.Folder, RecordName)
	if (n.Kind == Box && !n.Persistent) || n.Kind == Project {
		return state.WriteJSONUnsynced(path, n.Record)
	}
	return state.WriteJSON(path, n.Record)
}

// MakeSpaces creates the three spaces. A box that lasts for one command goes
// without those that it does not mount.
func (n Node) MakeSpaces() error {
	for _, space := range Spaces() {
		if err := os.MkdirAll(n.Path(space), state.DirMode); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes the node with everything in its folder.
func (n *Locked) Delete() error {
	entries, err := os.ReadDir(n.Folder)
	if err != nil {
		return err
	}
	var contents []string
	for _, entry := range entries {
		if entry.Name() != RecordName {
			contents = append(contents, filepath.Join(n.Folder, entry.Name()))
		}
	}
	if err := userns.RemoveAll(contents...); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(n.Folder, RecordName)); err != nil {
		return err
	}
	return os.Remove(n.Folder)
}
