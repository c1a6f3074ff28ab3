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

	"github.com/docker/go-units"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The limits, of which the cap yields to CapVariable.
const (
	Retention   = 7 * 24 * time.Hour
	DefaultCap  = 10 << 30
	CapVariable = "PADDOCK_TRASH_CAP"
)

const (
	sealName      = "entry.json"
	deletedSuffix = ".deleted"
)

// A Trash is a folder of entries, on the filesystem of what goes into it.
type Trash struct {
	Dir string
	Cap int64 // bytes
}

// Open returns the trash in dir, which need not exist yet.
func Open(dir string) (Trash, error) {
	text := os.Getenv(CapVariable)
	if text == "" {
		return Trash{dir, DefaultCap}, nil
	}
	size, err := units.RAMInBytes(text)
	if err != nil {
		return Trash{}, fmt.Errorf("%s is %q: give a size such as 20g", CapVariable, text)
	}
	return Trash{dir, size}, nil
}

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

// A seal marks an entry as filled.
type seal struct {
	Version int    `json:"version"`
	Kind    string `json:"kind"`
	Bytes   int64  `json:"bytes"`
}

func (t Trash) entry(id string) (Entry, bool) {
	at := strings.LastIndex(id, "@")
	micros, err := strconv.ParseInt(id[at+1:], 36, 64)
	if at < 1 || err != nil {
		return Entry{}, false
	}
	removed := time.UnixMicro(micros).UTC()
	return Entry{ID: id, Name: id[:at], Removed: removed, Expires: removed.Add(Retention), Dir: filepath.Join(t.Dir, id)}, true
}

// entries lists the folders, oldest first, without reading them.
func (t Trash) entries() ([]Entry, error) {
	files, err := os.ReadDir(t.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []Entry
	for _, file := range files {
		if entry, ok := t.entry(file.Name()); ok {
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
func (t Trash) List() ([]Entry, error) {
	entries, err := t.entries()
	for i := range entries {
		entries[i].describe()
	}
	return entries, err
}

// A Held entry is locked, so that nothing else restores or evicts it. The
// holder must Release it.
type Held struct {
	Entry
	lock *state.Lock
}

// Add starts an entry. The caller moves things into its Dir, then calls Seal.
func (t Trash) Add(name string) (*Held, error) {
	if err := os.MkdirAll(t.Dir, state.DirMode); err != nil {
		return nil, err
	}
	// Under this lock, Abandoned cannot take the folder before we hold it.
	all, err := state.LockDir(t.Dir)
	if err != nil {
		return nil, err
	}
	defer all.Unlock()
	entry, ok := t.entry(name + "@" + strconv.FormatInt(time.Now().UnixMicro(), 36))
	if !ok || strings.Contains(name, "/") {
		return nil, fmt.Errorf("%q cannot name an entry of the trash", name)
	}
	if err := os.Mkdir(entry.Dir, state.DirMode); err != nil {
		return nil, err
	}
	lock, err := state.LockDir(entry.Dir)
	return &Held{entry, lock}, err
}

// Matches reports whether a handle is the entry's ID or name.
func (e Entry) Matches(handle string) bool { return e.ID == handle || e.Name == handle }

// Take holds the entry with the given ID, or the newest with that name.
func (t Trash) Take(handle string) (*Held, error) {
	entries, err := t.entries()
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
		return &Held{entry, lock}, err
	}
	return nil, fmt.Errorf("%w called %q", ErrNoEntry, handle)
}

// ErrNoEntry is Take's miss.
var ErrNoEntry = errors.New("nothing in the trash is")

// Abandoned holds the entries whose owners died before sealing them.
func (t Trash) Abandoned() []*Held {
	all, err := state.LockDir(t.Dir)
	if err != nil {
		return nil
	}
	defer all.Unlock()
	entries, _ := t.entries()
	var abandoned []*Held
	for _, entry := range entries {
		if entry.Sealed() {
			continue
		}
		if lock, err := state.TryLockDir(entry.Dir); err == nil && !entry.Sealed() {
			abandoned = append(abandoned, &Held{entry, lock})
		} else if err == nil {
			lock.Unlock()
		}
	}
	return abandoned
}

// Sealed reports whether the entry's owner finished filling it.
func (e Entry) Sealed() bool {
	_, err := os.Lstat(filepath.Join(e.Dir, sealName))
	return err == nil
}

// Seal records that the entry is complete, and what kind of thing it holds.
func (h *Held) Seal(kind string) error {
	h.Kind, h.Bytes = kind, filetree.Size(h.Dir)
	path := filepath.Join(h.Dir, sealName)
	err := state.WriteJSONUnsynced(path, seal{1, kind, h.Bytes})
	if errors.Is(err, syscall.ENOSPC) {
		// The files have moved, so the removal has happened. An empty seal takes no room.
		return os.WriteFile(path, nil, state.FileMode)
	}
	return err
}

// Unseal marks the entry as in motion again, before things are taken out of it.
func (h *Held) Unseal() error {
	if err := os.RemoveAll(filepath.Join(h.Dir, sealName)); err != nil {
		return err
	}
	return state.SyncDir(h.Dir)
}

// Delete ends the entry. It leaves the list at once, never by halves, and stays
// off it after a power cut.
func (h *Held) Delete() error {
	doomed := h.Dir + deletedSuffix
	if err := os.Rename(h.Dir, doomed); err != nil {
		return fmt.Errorf("cannot delete %s from the trash: %w", h.ID, err)
	}
	if err := state.SyncDir(filepath.Dir(doomed)); err != nil {
		return err
	}
	if err := filetree.Remove(doomed); err != nil {
		return fmt.Errorf("%s has left the trash, but some of its files remain in %s: %w", h.ID, doomed, err)
	}
	return nil
}

// Release lets go of the entry. Further calls do nothing.
func (h *Held) Release() { h.lock.Unlock() }
