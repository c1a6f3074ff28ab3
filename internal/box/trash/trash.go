// Package trash keeps what was removed, for a while. An entry is a folder that
// its owner fills and empties; the trash names, sizes and expires it.
package trash

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	sealName      = "entry.json"
	deletedSuffix = ".deleted"
)

// A Store is a folder of entries, on the filesystem of what goes into it. It need not exist yet.
type Store struct{ Dir string }

// An Entry is one removed thing. Its folder's name alone gives ID, Name and
// Removed, so a damaged record hides nothing.
type Entry struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Kind    string    `json:"kind"`
	Removed time.Time `json:"removed"`
	Expires time.Time `json:"expires"`
	Bytes   int64     `json:"bytes"`
	Dir     string    `json:"dir"`
}

// A seal is the file that marks an entry as complete.
type seal struct {
	Version state.Version `json:"version"`
	Kind    string        `json:"kind"`
	Bytes   int64         `json:"bytes"`
}

func (s Store) entry(id string) (Entry, bool) {
	at := strings.LastIndex(id, "@")
	micros, err := strconv.ParseInt(id[at+1:], 36, 64)
	if at < 1 || err != nil {
		return Entry{}, false
	}
	removed := time.UnixMicro(micros).UTC()
	return Entry{ID: id, Name: id[:at], Removed: removed, Expires: removed.Add(Retention), Dir: filepath.Join(s.Dir, id)}, true
}

// entries lists the folders, oldest first, without reading them.
func (s Store) entries() ([]Entry, error) {
	files, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []Entry
	for _, file := range files {
		if entry, ok := s.entry(file.Name()); ok {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return a.Removed.Compare(b.Removed) })
	return entries, err
}

func (e *Entry) describe() {
	record, err := state.ReadJSON[seal](filepath.Join(e.Dir, sealName))
	if err != nil {
		record.Bytes = filetree.Size(e.Dir)
	}
	e.Kind, e.Bytes = record.Kind, record.Bytes
}

// List returns the entries, oldest first.
func (s Store) List() ([]Entry, error) {
	entries, err := s.entries()
	for i := range entries {
		entries[i].describe()
	}
	return entries, err
}

// A Locked entry cannot be restored or evicted by anyone else. The
// holder must Unlock it.
type Locked struct {
	Entry
	*state.Lock
}

// Add starts an entry. The caller moves things into its Dir, then calls Seal.
func (s Store) Add(name string) (*Locked, error) {
	if err := os.MkdirAll(s.Dir, state.DirMode); err != nil {
		return nil, err
	}
	// Under this lock, Abandoned cannot take the folder before we hold it.
	all, err := state.LockDir(s.Dir)
	if err != nil {
		return nil, err
	}
	defer all.Unlock()
	entry, ok := s.entry(name + "@" + strconv.FormatInt(time.Now().UnixMicro(), 36))
	if !ok || strings.Contains(name, "/") {
		return nil, fmt.Errorf("%q cannot name an entry of the trash", name)
	}
	if err := os.Mkdir(entry.Dir, state.DirMode); err != nil {
		return nil, err
	}
	lock, err := state.LockDir(entry.Dir)
	return &Locked{entry, lock}, err
}

// Matches reports whether a handle is the entry's ID or name.
func (e Entry) Matches(handle string) bool { return e.ID == handle || e.Name == handle }

// Take locks the entry with the given ID, or the newest with that name.
func (s Store) Take(handle string) (*Locked, error) {
	entries, err := s.entries()
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.Backward(entries) {
		if !entry.Matches(handle) {
			continue
		}
		lock, err := state.LockDir(entry.Dir)
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		entry.describe()
		return &Locked{entry, lock}, err
	}
	return nil, ErrNoEntry
}

// ErrNoEntry means that an entry is not, or no longer, in the trash.
var ErrNoEntry = errors.New("no such entry in the trash")

// Abandoned locks the entries whose owners died before sealing them.
func (s Store) Abandoned() []*Locked {
	all, err := state.LockDir(s.Dir)
	if err != nil {
		return nil
	}
	defer all.Unlock()
	entries, _ := s.entries()
	var abandoned []*Locked
	for _, entry := range entries {
		if entry.Sealed() {
			continue
		}
		lock, err := state.TryLockDir(entry.Dir)
		if err != nil {
			continue // its owner is still at work
		}
		if entry.Sealed() {
			lock.Unlock()
			continue
		}
		abandoned = append(abandoned, &Locked{entry, lock})
	}
	return abandoned
}

// Unsealed returns the entries that are being filled or emptied, or were when their owners died.
func (s Store) Unsealed() []Entry {
	entries, _ := s.entries()
	return slices.DeleteFunc(entries, Entry.Sealed)
}

// Sealed reports whether the entry's owner finished filling it.
func (e Entry) Sealed() bool {
	return filetree.Exists(filepath.Join(e.Dir, sealName))
}

// Seal records that the entry is complete, and what kind of thing it holds.
func (e *Locked) Seal(kind string) error {
	e.Kind, e.Bytes = kind, filetree.Size(e.Dir)
	path := filepath.Join(e.Dir, sealName)
	err := state.WriteJSONUnsynced(path, seal{Kind: kind, Bytes: e.Bytes})
	if errors.Is(err, syscall.ENOSPC) {
		// The files have moved, so the removal has happened. An empty seal takes no room.
		return os.WriteFile(path, nil, state.FileMode)
	}
	return err
}

// Unseal marks the entry as incomplete again, before things are taken out of it.
func (e *Locked) Unseal() error { return state.Remove(filepath.Join(e.Dir, sealName)) }

// Delete ends the entry. It leaves the list at once, never by halves, and stays
// off it after a power cut.
func (e *Locked) Delete() error {
	doomed := e.Dir + deletedSuffix
	if err := os.Rename(e.Dir, doomed); err != nil {
		return fmt.Errorf("cannot delete %s from the trash: %w", e.ID, err)
	}
	if err := state.SyncDir(filepath.Dir(doomed)); err != nil {
		return err
	}
	if err := filetree.Remove(doomed); err != nil {
		return fmt.Errorf("%s has left the trash, but some of its files remain in %s: %w", e.ID, doomed, err)
	}
	return nil
}
