package checkout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// What a retired place's folder holds in place of a checkout.
const (
	treeName  = "tree"         // all of its files
	adminName = "admin"        // a worktree's Git directory
	packName  = "commits.pack" // a worktree's objects that its base lacks
)

// A Sweep retires and revives the places of one command. It reads what they have
// in common once, so that many places take no longer each than one does.
type Sweep struct {
	store Store
	// checkedOut has the working trees of each repository, by the branch that they are on.
	checkedOut map[string]map[string][]location
	// branchTips has the tips of each repository's branches, but for ours.
	branchTips map[string][]string
	writers    writerList
	// changed are the folders, outside the store, that Flush must wait for.
	changed []string
}

// Sweep starts a sweep, which is for one goroutine.
func (s Store) Sweep() *Sweep {
	return &Sweep{store: s, checkedOut: map[string]map[string][]location{}, branchTips: map[string][]string{}}
}

// Flush waits until all that the sweep has done so far is on disk, together
// with the filesystems of the given folders.
func (s *Sweep) Flush(folders ...string) error {
	folders = append(folders, s.changed...)
	s.changed = nil
	return filetree.SyncFilesystems(folders...)
}

// Retire takes the place whose folder is dir out of the world. A worktree leaves
// no checkout, registration or branch. With keep, all of that goes into dir, and
// Revive can undo it. Each step is a rename or can be repeated, so after a crash
// Retire can run again.
func (s *Sweep) Retire(ctx context.Context, dir string, keep bool) (Notes, error) {
	ctx = context.WithoutCancel(ctx)
	if c, err := s.store.OpenCopy(dir); err == nil {
		s.changed = append(s.changed, filepath.Dir(c.Path))
		return nil, c.retire(ctx, keep)
	}
	if w, err := s.store.loadWorktree(dir); err == nil {
		s.changed = append(s.changed, filepath.Dir(w.Tree), w.Common)
		return s.retireWorktree(ctx, w, keep)
	}
	return nil, nil
}

func (s *Sweep) retireWorktree(ctx context.Context, w *Worktree, keep bool) (Notes, error) {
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
		tip = parent.ref(ctx, w.ref())
	}
	// The Git directory moves only once the commits are saved.
	saved := exists(w.path(adminName))
	if keep && !saved && (registered || tip != "") {
		if err := s.saveCommits(ctx, w, parent, tip, registered); err != nil {
			return nil, fmt.Errorf("save the commits of %s: %w", w.Node, err)
		}
	}
	if registered && keep && !saved {
		err = filetree.Move(ctx, w.GitDir, w.path(adminName))
	} else if registered {
		err = filetree.Remove(w.GitDir)
	}
	if err != nil {
		return nil, err
	}
	// Git, too, removes this folder with the last worktree.
	_ = os.Remove(filepath.Join(w.Common, "worktrees"))

	var notes Notes
	holder, held := s.holderOf(ctx, parent, w.ref())
	switch {
	case tip == "":
	case w.Renamed:
		notes.add("the branch %s stays, as you gave it that name", w.Branch)
	case held:
		notes.add("the branch %s stays, as it is checked out in %s", w.Branch, holder)
	case keep && tip != w.Tip:
		notes.add("the branch %s stays, as it has just moved", w.Branch)
	default:
		err = parent.moveRef(ctx, w.ref(), tip, "", "")
	}
	return notes, err
}

func (w *Worktree) retireFiles(ctx context.Context, keep bool) error {
	tree := w.path(treeName)
	if !w.hasRetiredFiles() && isRealDir(w.Tree) {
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
	var visit func(*filetree.Dir) error
	visit = func(dir *filetree.Dir) error {
		entries, _ := dir.Read()
		var folders []string
		for _, entry := range entries {
			if entry.Name == ".git" {
				_ = dir.ReplacePrefix(entry.Name, from, to)
			} else if entry.IsDir {
				folders = append(folders, entry.Name)
			}
		}
		return dir.Each(folders, visit)
	}
	// What we cannot reach, a shell of the same user cannot reach either.
	_ = filetree.Walk(tree, visit)
}

// isRegistered reports whether the repository has this worktree's Git directory.
// Someone else's worktree may have taken its name since a prune. One that names
// no tree is ours, half written.
func (w *Worktree) isRegistered() bool {
	if w.GitDir == "" || !exists(w.GitDir) {
		return false
	}
	back, err := readPointer(w.GitDir, "gitdir", "")
	return err != nil || back == filepath.Join(w.Tree, ".git")
}

// holderOf names a working tree that has a branch checked out, or is rebasing it.
func (s *Sweep) holderOf(ctx context.Context, parent repo, ref string) (tree string, held bool) {
	byBranch, known := s.checkedOut[parent.Common]
	if !known {
		byBranch = map[string][]location{}
		for _, l := range parent.checkouts() {
			for _, branch := range (repo{l, parent.settings}).heldBranches(ctx) {
				byBranch[branch] = append(byBranch[branch], l)
			}
		}
		s.checkedOut[parent.Common] = byBranch
	}
	for _, l := range byBranch[ref] {
		if exists(l.GitDir) {
			return l.Tree, true
		}
	}
	return "", false
}

// saveDurably is save for a record that is the only one to know a commit.
func (w *Worktree) saveDurably() error {
	return state.WriteJSON(w.path(worktreeName), w)
}
