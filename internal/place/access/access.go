// Package access records which folders each box can write. Git on the host must
// not run in a repository that lies in one of those, unless its .git is covered:
// hidden from the box by a mount.
package access

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
)

const recordName = "share.json"

// A Record says what one box can write. It lasts from before the box boots until
// what the box wrote has been made safe.
type Record struct {
	Version state.Version `json:"version"`
	Store   string        `json:"store"`
	Box     string        `json:"box"`
	Since   int64         `json:"since"`
	// Sources are the writable folders. Deep lists those of them that the boot
	// searched for nested repositories.
	Sources []string `json:"sources"`
	Deep    []string `json:"deep"`
	// Covered has the trees whose .git the box cannot reach, each with that
	// entry's identity. A cover falls off when the user replaces the entry.
	Covered  map[string]string `json:"covered"`
	Privates []string          `json:"privates"`
}

// Covers reports whether the box still cannot reach the .git of a tree.
func (r Record) Covers(tree string) bool {
	// JSON has replaced the bytes that are not UTF-8.
	identity, known := r.Covered[string([]rune(tree))]
	return known && identity == portable.Identity(filepath.Join(tree, ".git"))
}

// IsCover reports whether a .git is one that the box cannot reach, wherever the
// user has moved it since. One that has just gone counts too.
func (r Record) IsCover(dotGit string) bool {
	identity := portable.Identity(dotGit)
	return !filetree.Exists(dotGit) || slices.Contains(slices.Collect(maps.Values(r.Covered)), identity)
}

// Hides reports whether a folder lies in a covered .git.
func (r Record) Hides(dir string) bool {
	for tree := range r.Covered {
		if state.Within(dir, filepath.Join(tree, ".git")) && r.Covers(tree) {
			return true
		}
	}
	return false
}

// IsOpen reports whether a box's folder still has its record, and so awaits privategit.End.
func IsOpen(dir string) bool { return filetree.Exists(filepath.Join(dir, recordName)) }

func Read(dir string) (Record, error) {
	return state.ReadJSON[Record](filepath.Join(dir, recordName))
}

// New starts the record of a box that is about to boot.
func New(storeDir, box string) Record {
	return Record{Store: storeDir, Box: box, Since: filestamp.Now(), Covered: map[string]string{}}
}

func (r Record) Save(dir string) error {
	if err := os.MkdirAll(dir, state.DirMode); err != nil {
		return err
	}
	if err := state.WriteJSONUnsynced(filepath.Join(dir, recordName), r); err != nil {
		return err
	}
	return markNewRecord(r.Store)
}

// AddCover notes that the box cannot reach the .git of a tree.
func (r Record) AddCover(tree string) {
	r.Covered[tree] = portable.Identity(filepath.Join(tree, ".git"))
}

// Remove deletes a box's folder. The record goes first, so that nothing
// acts on a folder that is half gone.
func Remove(dir string) error {
	if err := os.Remove(filepath.Join(dir, recordName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return filetree.Remove(dir)
}

// DirName is the folder of a node that holds its place, or its box's Git directories.
const DirName = "git"
