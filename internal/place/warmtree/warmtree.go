// Package warmtree is the part of a warm state that lies inside the source tree:
// the ignored files that setup left, and the times that the tracked files had.
//
// [NewScratch] makes the checkout that setup runs in, and [Scratch.Harvest] moves
// its ignored files into a folder that never changes again. [Files.Give] then gives
// each new checkout a copy of its own.
package warmtree

import (
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The parts of a harvest's folder.
const (
	recordName = "tree.json" // written last
	filesName  = "files"
	// indexName has the tracked files as setup left them. One that setup changed has no time.
	indexName = "index"
	// The lists have paths from the tree's root, each ended by a NUL.
	rootsName        = "roots"        // what Git called ignored; a folder ends in a slash
	repositoriesName = "repositories" // the folders that are, or hold, a Git directory
)

// A Summary says how much a harvest holds.
type Summary struct {
	// Files counts folders and links too.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Files are a finished harvest.
type Files struct {
	Dir     string        `json:"-"`
	Version state.Version `json:"version"`
	// ID tells this harvest from a later one in the same folder.
	ID string `json:"id"`
	Summary
	Rules Rules `json:"rules"`
}

// Open reads the harvest in a folder.
func Open(dir string) (*Files, error) {
	files, err := state.ReadJSON[Files](filepath.Join(dir, recordName))
	if err != nil {
		return nil, fmt.Errorf("cannot use the warm state: %w; try again, or remove it with dabs prune", err)
	}
	files.Dir = dir
	return &files, nil
}

// Root is the folder with the ignored files, each at its path in the tree. Nothing may write there.
func (f *Files) Root() string { return filepath.Join(f.Dir, filesName) }

// Roots lists the ignored files and folders, without what lies in those. A folder ends in a slash.
func (f *Files) Roots() ([]string, error) { return f.list(rootsName) }

func (f *Files) list(name string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(f.Dir, name))
	return git.SplitFields(data), err
}

// checkWhole follows a copy, which passes over files that vanish under it.
func (f *Files) checkWhole() error {
	if now, err := Open(f.Dir); err != nil || now.ID != f.ID {
		return fmt.Errorf("the warm state in %s was removed while it was being copied: try again", f.Dir)
	}
	return nil
}

// A Checkout is a commit's files, just written by Git, that no box can write yet.
type Checkout struct {
	// Git works on Tree and Index, and reads no setting that a box can write.
	Git      git.Repo
	Tree     string
	Index    string // the path of the index file
	HashSize int
	Rules    Rules
}

// Rules are digests of the user's settings. They are empty where Git reads none.
type Rules struct {
	// Ignoring stands for what decides which files are ignored, besides the commit.
	Ignoring string `json:"ignoring"`
	// Converting stands for what decides the bytes of a checked-out file, besides the commit.
	Converting string `json:"converting"`
}

// CheckoutOf describes a checkout from one of the user's repositories.
func CheckoutOf(r gitrepo.Repo, tree, index string) Checkout {
	return Checkout{Git: r.GitAt(tree, index), Tree: tree, Index: index, HashSize: r.Settings.HashSize(), Rules: RulesOf(r)}
}

// RulesOf sums up a repository's settings as they are now.
func RulesOf(r gitrepo.Repo) Rules {
	ignoring := []string{
		filetree.ReadText(filepath.Join(r.Common, "info", "exclude")),
		filetree.ReadText(r.Settings.ExcludesFile()),
		r.Settings.Get("core.ignorecase"),
	}
	converting := []string{filetree.ReadText(filepath.Join(r.Common, "info", "attributes"))}
	for _, v := range r.Settings.Values {
		if git.OneOf(v.Shape(), "core.autocrlf core.eol core.symlinks filter.*.smudge filter.*.process") {
			converting = append(converting, v.Key, v.Value)
		}
	}
	return Rules{state.ShortHash(git.JoinFields(ignoring)), state.ShortHash(git.JoinFields(converting))}
}

func (c Checkout) readIndex() (gitindex.File, error) { return gitindex.Read(c.Index, c.HashSize) }
