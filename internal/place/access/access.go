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

// A Record is the record of what one box can write.
type Record struct {
	Version state.Version `json:"version"`
	Store   string        `json:"store"`
	Box     string        `json:"box"`
	Since   int64         `json:"since"`
	// Sources are the writable folders. Those in Deep were searched.
	Sources []string `json:"sources"`
	Deep    []string `json:"deep"`
	// Covered has the trees whose .git the box cannot reach, each with that
	// entry's identity. A cover falls off when the user replaces the entry.
	Covered  map[string]string `json:"covered"`
	Privates []string          `json:"privates"`
}

func (s Record) Covers(tree string) bool {
	// JSON has replaced the bytes that are not UTF-8.
	identity, known := s.Covered[string([]rune(tree))]
	return known && identity == identityOf(tree)
}

// IsCover reports whether a .git is one that the box cannot reach, wherever the
// user has moved it since. One that has just gone counts too.
func (s Record) IsCover(dotGit string) bool {
	identity := portable.Identity(dotGit)
	return !filetree.Exists(dotGit) || slices.Contains(slices.Collect(maps.Values(s.Covered)), identity)
}

// Hides reports whether a folder lies in a covered .git.
func (s Record) Hides(dir string) bool {
	for tree := range s.Covered {
		if state.Within(dir, filepath.Join(tree, ".git")) && s.Covers(tree) {
			return true
		}
	}
	return false
}

// allRecords lists the shares of boxes that have not been cleaned up after.
func allRecords(storeDir string) (shares []Record) {
	nodes := filepath.Join(storeDir, "nodes")
	entries, _ := os.ReadDir(nodes)
	for _, entry := range entries {
		if record, err := Read(filepath.Join(nodes, entry.Name(), DirName)); err == nil {
			shares = append(shares, record)
		}
	}
	return shares
}

// IsOpen reports whether a box's folder still awaits Unshare.
func IsOpen(dir string) bool { return filetree.Exists(filepath.Join(dir, recordName)) }

// Read reads the record in a box's folder.
func Read(dir string) (Record, error) {
	return state.ReadJSON[Record](filepath.Join(dir, recordName))
}

func identityOf(tree string) string { return portable.Identity(filepath.Join(tree, ".git")) }

// WriterOf names a box that can write one of the Git directories, if any.
func WriterOf(storeDir string, gitDirs ...string) string {
	for _, record := range allRecords(storeDir) {
		for _, dir := range gitDirs {
			if slices.ContainsFunc(record.Sources, func(source string) bool { return state.Within(dir, source) }) && !record.Hides(dir) {
				return record.Box
			}
		}
	}
	return ""
}

// New starts the record of a box that is about to boot.
func New(storeDir, box string) Record {
	return Record{Store: storeDir, Box: box, Since: filestamp.Now(), Covered: map[string]string{}}
}

// Save writes the record into the box's folder.
func (s Record) Save(dir string) error {
	if err := os.MkdirAll(dir, state.DirMode); err != nil {
		return err
	}
	if err := state.WriteJSONUnsynced(filepath.Join(dir, recordName), s); err != nil {
		return err
	}
	return markNewRecord(s.Store)
}

// AddCover notes that the box cannot reach the .git of a tree.
func (s Record) AddCover(tree string) { s.Covered[tree] = identityOf(tree) }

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
