package privategit

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A box's Git may speak of files that are not there for it: those outside the
// folder that it was given, those under another mount, and those that a sparse
// checkout leaves out. The host's index must not take that for a change to them.

// canWrite reports whether the box's Git works on the user's own file at a path.
func (l syncState) canWrite(path string) bool {
	under := func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }
	return (l.Only == "" || under(l.Only)) && !slices.ContainsFunc(l.Hidden, under)
}

// unwritable lists the files that the box's Git has moved to another version
// without being able to write them, as a switch, merge or pull does.
func (e *syncer) unwritable(staged staging) (paths []string) {
	readOnly := e.repo.ConfigsInTree()
	for _, change := range staged.changes {
		if !e.canWrite(change.Path) || (e.Branch == "" && slices.Contains(readOnly, change.Path)) {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// stayBehind keeps the user's checkout on its commit. Following the box would
// leave the files that it cannot reach looking like edits that undo its change,
// and writing them would let it change what it was not given.
func (e *syncer) stayBehind(ctx context.Context, unwritable, proposed []string) error {
	for _, name := range proposed {
		if e.hostHead == git.Symbolic+name {
			e.BoxOnly[name] = e.boxRefs[name]
		} else if err := e.accept(ctx, name); err != nil {
			return err
		}
	}
	if !e.Behind {
		e.Pending.Add("the box's Git changed %s, which the box cannot reach, so your checkout stays on its commit; the box's commits get a branch when it stops", place.FirstFew(unwritable))
	}
	e.Behind = true
	return nil
}

// syncSparse marks in the host's index the files that the box's sparse checkout
// has taken away, and unmarks those that it has brought back. Only a missing
// file is ever marked, so a mark hides no edit.
func (e *syncer) syncSparse(ctx context.Context, staged staging) error {
	if len(staged.sparse) == 0 {
		return nil
	}
	host, err := e.repo.Index(ctx)
	if err != nil {
		return err
	}
	var mark, unmark []string
	err = filetree.Walk(e.repo.Tree, func(root *filetree.Dir) error {
		for _, entry := range host.Entries {
			path := string(entry.Path)
			leftOut, concerned := staged.sparse[path]
			switch marked := entry.SkipsWorktree(); {
			case !concerned || entry.Stage() != 0 || !e.canWrite(path):
			case leftOut && !marked && filetree.FingerprintAt(root, path) == "":
				mark = append(mark, path)
			case !leftOut && marked:
				unmark = append(unmark, path)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The user's own sparse checkout keeps its marks when the box has gone.
	e.Sparse = e.Sparse || (len(mark) > 0 && !e.repo.Settings.IsOn("core.sparsecheckout"))
	if err := e.repo.FlagEntries(ctx, mark, "--skip-worktree"); err != nil {
		return contention{err}
	}
	if err := e.repo.FlagEntries(ctx, unmark, "--no-skip-worktree"); err != nil {
		return contention{err}
	}
	return nil
}

// sparseChanges tells, for each path whose mark or marked entry has changed,
// whether it is now left out.
func sparseChanges(old, current gitindex.Index, changes []gitindex.Change) map[string]bool {
	wasLeftOut, sparse := map[string]bool{}, map[string]bool{}
	for _, e := range old.Entries {
		if e.SkipsWorktree() {
			wasLeftOut[string(e.Path)] = true
		}
	}
	for _, e := range current.Entries {
		if leftOut := e.SkipsWorktree(); leftOut != wasLeftOut[string(e.Path)] {
			sparse[string(e.Path)] = leftOut
		}
	}
	// Staging an entry anew on the host drops its mark.
	for _, change := range changes {
		if len(change.Entries) == 1 && change.Entries[0].SkipsWorktree() {
			sparse[change.Path] = true
		}
	}
	return sparse
}

// endSparse gives the user back the files that a live box's sparse checkout took away.
func endSparse(ctx context.Context, r gitrepo.Repo) error {
	file, err := r.Index(ctx)
	if err != nil {
		return err
	}
	var missing []string
	for _, e := range file.Entries {
		if path := string(e.Path); e.SkipsWorktree() && !filetree.Exists(filepath.Join(r.Tree, path)) {
			missing = append(missing, path)
		}
	}
	if err := r.FlagEntries(ctx, missing, "--no-skip-worktree"); err != nil {
		return err
	}
	// Without --force this writes only what is missing.
	return r.ChangeIndex(ctx, git.JoinFields(missing), "checkout-index", "--index", "--quiet", "-z", "--stdin")
}
