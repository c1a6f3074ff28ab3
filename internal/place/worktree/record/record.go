// Package record stores what is known about each of our worktrees. It stands apart
// from package worktree because a private Git directory must look up its branch here.
package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/access"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// markerName is the file in a worktree's Git directory that names its folder.
const markerName = "dabs"

// Load reads a record, and resolves its paths, so that all other code
// can compare them as text.
func Load(s gitrepo.Store, dir string) (*Record, error) {
	w, err := state.ReadJSON[Record](filepath.Join(dir, fileName))
	w.Store, w.Dir = s, dir
	w.recorded, w.recordedOrigin = w.Location, w.Origin
	w.Location, w.Origin = w.Resolved(), state.RealPathOrSame(w.Origin)
	return &w, err
}

// Save writes the record. It need not wait for the disk, as worktree.Open can do without one.
func (w *Record) Save() error {
	if err := os.MkdirAll(w.Dir, state.DirMode); err != nil {
		return err
	}
	// The paths stay as they were written, so that their links may change again.
	record := *w
	if w.recorded.Resolved() == w.Location {
		record.Location = w.recorded
	}
	if state.RealPathOrSame(w.recordedOrigin) == w.Origin {
		record.Origin = w.recordedOrigin
	}
	return state.WriteJSONUnsynced(w.Path(fileName), record)
}

// SaveAndMark saves the record, and names its folder in the worktree's Git directory.
func (w *Record) SaveAndMark() error {
	if err := w.Save(); err != nil {
		return err
	}
	return w.mark()
}

func (w *Record) mark() error {
	return os.WriteFile(filepath.Join(w.GitDir, markerName), []byte(w.Dir+"\n"), 0o644)
}

// ErrNotOurs means that nothing suggests that we made a checkout.
var ErrNotOurs = errors.New("dabs did not cut this checkout")

// At returns our worktree at a location. Any error but ErrNotOurs means
// that it looks like one of ours, and cannot be matched to its record.
func At(s gitrepo.Store, l gitrepo.Location) (*Record, error) {
	marker := filepath.Join(l.GitDir, markerName)
	if _, err := os.Lstat(marker); l.GitDir == l.Common || errors.Is(err, fs.ErrNotExist) {
		return unmarkedAt(s, l)
	}
	w, err := Load(s, state.RealPathOrSame(filetree.ReadText(marker)))
	switch {
	case err != nil:
		return nil, fmt.Errorf("dabs cut %s, but cannot read its record: run dabs worktrees diff with its name to mend that, or delete %s to make the checkout your own", l.Tree, marker)
	case w.Location != l:
		return nil, fmt.Errorf("%s is the worktree %s, which belongs at %s: move it back with git worktree move", l.Tree, w.Node, w.Tree)
	}
	return w, nil
}

// unmarkedAt tries the node that the Git directory is named after,
// since a power cut or the user may have deleted the marker.
func unmarkedAt(s gitrepo.Store, l gitrepo.Location) (*Record, error) {
	if l.GitDir == l.Common {
		return nil, ErrNotOurs
	}
	w, err := Load(s, filepath.Join(s.Dir, "nodes", filepath.Base(l.GitDir), access.DirName))
	if err != nil || w.Location != l {
		return nil, ErrNotOurs
	}
	return w, nil
}

// NodeAround names the node of our worktree that holds dir, if there is one.
func NodeAround(s gitrepo.Store, dir string) string {
	l, found := gitrepo.LocateAround(dir)
	if !found {
		return ""
	}
	w, err := At(s, l)
	if err != nil {
		return ""
	}
	return w.Node
}

// CheckMatch makes sure that At will find this record. Otherwise a box would take
// the worktree for a live mount, and could move other branches than its own.
func (w *Record) CheckMatch() error {
	l, err := gitrepo.Locate(w.Tree)
	if err != nil || l != w.Location || !l.Registered() {
		return fmt.Errorf("the checkout of %s and its repository no longer name each other, so no box can be held to its branch: run git worktree repair %s in %s",
			w.Node, w.Tree, w.Origin)
	}
	if state.RealPathOrSame(filetree.ReadText(filepath.Join(w.GitDir, markerName))) == w.Dir {
		return nil
	}
	return w.mark()
}

// SaveDurably is Save for a record that is the only one to know a commit.
func (w *Record) SaveDurably() error {
	return state.WriteJSON(w.Path(fileName), w)
}

// A Submodule of a worktree is a clone that borrows the objects of the origin's
// own, and lives and dies inside the worktree's Git directory.
type Submodule struct {
	Path  string `json:"path"`
	Start string `json:"start"`
}

// The parts of a worktree's folder.
const (
	fileName    = "worktree.json"
	privateName = "private"
)

// A Record is what is stored about one of our worktrees.
type Record struct {
	Store gitrepo.Store `json:"-"`
	Dir   string        `json:"-"`
	// recorded and recordedOrigin are the paths before their links were resolved.
	recorded       gitrepo.Location
	recordedOrigin string
	// ReadOnly is set for a listing, which follows a renamed branch without saving that.
	ReadOnly bool `json:"-"`

	Version state.Version `json:"version"`
	Node    string        `json:"node"`
	gitrepo.Location
	Branch string `json:"branch"`
	// Renamed says that the user named the branch, which therefore outlives the worktree.
	Renamed bool `json:"renamed,omitempty"`
	// Named says that we made the branch under a name that the user chose. It
	// outlives the worktree once it has moved.
	Named bool `json:"named,omitempty"`
	// Origin is the working tree that it was made from, and Base that tree's branch then.
	Origin string `json:"origin"`
	Base   string `json:"base,omitempty"`
	// Start is the commit from which work counts.
	Start string `json:"start,omitempty"`
	// Landed is the last commit that was landed, and LandedAs what it became.
	Landed     string      `json:"landed,omitempty"`
	LandedAs   string      `json:"landedAs,omitempty"`
	Submodules []Submodule `json:"submodules,omitempty"`
	// Given has the repositories that came with its warm files.
	Given *warmtree.Given `json:"given,omitempty"`
	// Tip and Head are where the branch and HEAD stood when the worktree was retired.
	Tip  string `json:"tip,omitempty"`
	Head string `json:"head,omitempty"`
	// Retired says that the repository has been without it since a removal.
	Retired bool `json:"retired,omitempty"`
}

// Path is a file in the worktree's own folder, beside the record.
func (w *Record) Path(name string) string { return filepath.Join(w.Dir, name) }

// PrivateDir is the folder of the private Git directory that the worktree's boxes share.
func (w *Record) PrivateDir() string { return w.Path(privateName) }

func (w *Record) Ref() string { return git.Heads + w.Branch }

// renamedTo returns the new name of a branch that the user has renamed, if the
// checkout is on it. The reflog, which moves with a branch, is the proof: a
// checkout that was merely switched to another branch gives nothing.
func renamedTo(ctx context.Context, r gitrepo.Repo, old string) string {
	current, onBranch := strings.CutPrefix(r.Head(ctx), git.Symbolic)
	if !onBranch || current == old || !strings.HasPrefix(current, git.Heads) || r.Ref(ctx, old) != "" {
		return ""
	}
	log, _ := r.Bare().Run(ctx, "log", "--walk-reflogs", "--format=%gs", current, "--")
	if !strings.Contains("\n"+log, "\nBranch: renamed "+old+" to ") {
		return ""
	}
	return current
}

// FollowRename makes the worktree's branch the one that the user renamed it to.
func (w *Record) FollowRename(ctx context.Context, own gitrepo.Repo) error {
	if w.Branch == "" {
		return nil
	}
	renamed := renamedTo(ctx, own, w.Ref())
	if renamed == "" || renamed == w.Base {
		return nil
	}
	w.Branch, w.Renamed = git.ShortName(renamed), true
	if w.ReadOnly {
		return nil
	}
	return w.Save()
}
