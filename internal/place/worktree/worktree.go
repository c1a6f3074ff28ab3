// Package worktree is the kind of place that is a linked worktree of the user's
// repository, on a branch of its own.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Worktree is a linked worktree that we made, on a branch of its own.
type Worktree struct {
	record.Record
	// Boxes are the folders of the boxes on it, whose work is to count as its own.
	Boxes []string
	// Cache may be shared by the worktrees that one command retires.
	Cache Cache
	// UsesNextTree lets Make take a prepared tree, and start nexttree.Role for the one after.
	UsesNextTree bool
	// SkipsWork has Snapshot leave its Work empty, and sync nothing. That is for a caller that shows and lands nothing.
	SkipsWork bool
	// unrecorded says that it was found through its repository.
	unrecorded bool
}

func newWorktree(store gitrepo.Store, origin string) *Worktree {
	return &Worktree{Record: record.Record{Store: store, Origin: origin}}
}

// Open is Read for a command that changes things. It writes a
// record that was lost.
func Open(s gitrepo.Store, layout place.Layout, origin string) (*Worktree, error) {
	w, err := Read(s, layout, origin)
	if err != nil {
		return nil, err
	}
	w.ReadOnly = false
	if !w.unrecorded {
		return w, nil
	}
	return w, w.SaveAndMark()
}

// Read loads a worktree, and writes nothing. One without a usable record
// is found again through the repository that it was made from.
func Read(s gitrepo.Store, layout place.Layout, origin string) (*Worktree, error) {
	stored, err := record.Load(s, layout.Dir)
	if err == nil {
		stored.ReadOnly = true
		return &Worktree{Record: *stored}, nil
	}
	if errors.Is(err, state.ErrNewer) {
		return nil, err
	}
	tree, err := state.RealPath(layout.Path)
	if err != nil {
		return nil, err
	}
	w := newWorktree(s, state.RealPathOrSame(origin))
	w.Dir, w.Node, w.Branch, w.Tree = layout.Dir, layout.Node, layout.Branch, tree
	w.Renamed = !strings.HasPrefix(w.Branch, BranchPrefix)
	w.ReadOnly = true
	parent, err := gitrepo.Locate(w.Origin)
	if err != nil {
		return w, nil
	}
	w.Common = parent.Common
	for _, l := range parent.Checkouts() {
		if l.Tree == tree && l.GitDir != l.Common {
			w.Location, w.unrecorded = l, true
			break
		}
	}
	return w, nil
}

// parent opens the repository that the worktree belongs to.
func (w *Worktree) parent(ctx context.Context) (gitrepo.Repo, error) {
	if w.Common == "" || !filetree.Exists(filepath.Join(w.Common, "objects")) {
		return gitrepo.Repo{}, fmt.Errorf("the repository of %s, %s, is gone: move it back, or take the files from %s", w.Node, w.Origin, w.Tree)
	}
	l, err := gitrepo.Locate(w.Origin)
	if err != nil || l.Common != w.Common {
		l = gitrepo.Location{Tree: w.Common, GitDir: w.Common, Common: w.Common}
	}
	return w.Store.Open(ctx, l)
}

// OpenRepos returns the worktree's own repository, and the parent.
func (w *Worktree) OpenRepos(ctx context.Context) (own, parent gitrepo.Repo, err error) {
	if parent, err = w.parent(ctx); err != nil {
		return own, parent, err
	}
	switch {
	case !filetree.Exists(w.GitDir) && !filetree.Exists(w.Tree):
		return own, parent, fmt.Errorf("the worktree %s was removed without dabs: finish with dabs rm %[1]s --force", w.Node)
	case w.Retired && !w.isRegistered():
		return own, parent, fmt.Errorf("only the files of %s were restored, in %s; %s", w.Node, w.Tree, w.reattachAdvice())
	case w.GitDir == "" || !filetree.Exists(w.GitDir):
		return own, parent, fmt.Errorf("%s no longer knows the worktree %s: take the files from %s", w.Origin, w.Node, w.Tree)
	}
	own = parent.At(w.Location)
	return own, parent, w.FollowRename(ctx, own)
}

// Check makes sure that a box can be given the worktree.
func (w *Worktree) Check(ctx context.Context) error {
	if _, _, err := w.OpenRepos(ctx); err != nil {
		return err
	} else if !filetree.IsRealDir(w.Tree) {
		return fmt.Errorf("the checkout of %s, %s, is gone", w.Node, w.Tree)
	}
	if err := gitrepo.Connect(w.Location); err != nil {
		return err
	}
	return w.CheckMatch()
}

// Sync carries the branch between the worktree's boxes and the repository.
func (w *Worktree) Sync(ctx context.Context) (place.Notes, error) {
	return privategit.SyncWorktree(ctx, w.Store, w.PrivateDir())
}

func (w *Worktree) Info() place.Info {
	layout := place.Layout{Node: w.Node, Dir: w.Dir, Path: w.Tree, Branch: w.Branch}
	return place.Info{Layout: layout, Origin: w.Origin, Repository: w.Common, Start: w.Start}
}
