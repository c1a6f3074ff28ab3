package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// What a retired worktree's folder holds, beside its files.
const (
	adminName = "admin"        // its Git directory
	packName  = "commits.pack" // the objects that its base lacks
)

// Retire leaves no checkout, registration or branch of the worktree.
func (w *Worktree) Retire(ctx context.Context, keep bool) (place.Notes, error) {
	if err := w.retireFiles(ctx, keep); err != nil {
		return nil, err
	}
	registered := w.isRegistered()
	if w.Retired && !registered {
		// Whatever has its branch's name by now is someone else's.
		return nil, nil
	}
	parent, err := w.parent(ctx)
	if err != nil {
		return nil, nil //nolint:nilerr // the node can be removed although its repository is gone
	}
	tip := ""
	if w.Branch != "" {
		tip = parent.Ref(ctx, w.Ref())
	}
	// The Git directory moves only once the commits are saved.
	saved := filetree.Exists(w.Path(adminName))
	if keep && !saved && (registered || tip != "") {
		if err := w.saveCommits(ctx, parent, tip, registered); err != nil {
			return nil, fmt.Errorf("save the commits of %s: %w", w.Node, err)
		}
	}
	if registered && keep && !saved {
		err = filetree.Move(ctx, w.GitDir, w.Path(adminName))
	} else if registered {
		err = filetree.Remove(w.GitDir)
	}
	if err != nil {
		return nil, err
	}
	// Git, too, removes this folder with the last worktree.
	_ = os.Remove(filepath.Join(w.Common, "worktrees"))

	var notes place.Notes
	checkout, isCheckedOut := w.Cache.checkoutOf(ctx, parent, w.Ref())
	switch {
	case tip == "":
	case w.Renamed, w.Named && tip != w.Start:
		notes.Add("the branch %s stays, as you gave it that name", w.Branch)
	case isCheckedOut:
		notes.Add("the branch %s stays, as it is checked out in %s", w.Branch, checkout)
	case keep && tip != w.Tip:
		notes.Add("the branch %s stays, as it has just moved", w.Branch)
	default:
		err = parent.MoveRef(ctx, w.Ref(), tip, "", "")
	}
	return notes, err
}

func (w *Worktree) retireFiles(ctx context.Context, keep bool) error {
	tree := w.Path(place.TreeName)
	if !w.hasRetiredFiles() && filetree.IsRealDir(w.Tree) {
		if !keep {
			return filetree.Remove(w.Tree)
		}
		if err := filetree.Move(ctx, w.Tree, tree); err != nil {
			return err
		}
	}
	relabelPointers(tree, livePointer, retiredPointer)
	return nil
}

// The first word of a .git file. They are of one length.
const (
	livePointer    = "gitdir:"
	retiredPointer = "binned:"
)

// relabelPointers changes the first word of each .git file in a tree.
//
// A shell that is left in a retired tree must not reach the next worktree of the
// same name, whose Git directory will have the same path. Without the file, Git
// would go on to a repository further up; with an unknown word, it stops. A write
// in place needs no room on a full disk.
func relabelPointers(tree, from, to string) {
	// What we cannot reach, a shell of the same user cannot reach either.
	_ = filetree.Descend(tree, func(dir *filetree.Dir, entry filetree.Entry) (bool, error) {
		if entry.Name == ".git" {
			_ = dir.ReplacePrefix(entry.Name, from, to)
		}
		return entry.IsDir && entry.Name != ".git", nil
	})
}

// isRegistered reports whether the repository has this worktree's Git directory.
// Someone else's worktree may have taken its name since a prune. One that names
// no tree is ours, half written.
func (w *Worktree) isRegistered() bool {
	if w.GitDir == "" || !filetree.Exists(w.GitDir) {
		return false
	}
	back, err := gitrepo.ReadPointer(w.GitDir, "gitdir", "")
	return err != nil || back == filepath.Join(w.Tree, ".git")
}

// checkoutOf names a working tree that has a branch checked out, or is rebasing it.
func (c Cache) checkoutOf(ctx context.Context, parent gitrepo.Repo, ref string) (tree string, isCheckedOut bool) {
	byBranch, known := c[parent.Common]
	if !known {
		byBranch = map[string][]gitrepo.Location{}
		for _, l := range parent.Checkouts() {
			for _, branch := range parent.At(l).BranchesInUse(ctx) {
				byBranch[branch] = append(byBranch[branch], l)
			}
		}
		if c != nil {
			c[parent.Common] = byBranch
		}
	}
	for _, l := range byBranch[ref] {
		if filetree.Exists(l.GitDir) {
			return l.Tree, true
		}
	}
	return "", false
}

// A Cache has the working trees of each repository, by the branch that they are on.
// With one, retiring many worktrees takes no longer each than one does. It may be nil.
type Cache map[string]map[string][]gitrepo.Location
