package checkout

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"
)

// A box's Git may speak of files that are not there for it: those outside the
// folder that it was given, those under another mount, and those that a sparse
// checkout leaves out. The host's index must not take that for a change to them.

// reaches reports whether the box's Git works on the user's own file at a path.
func (l ledger) reaches(path string) bool {
	under := func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }
	return (l.Only == "" || under(l.Only)) && !slices.ContainsFunc(l.Hidden, under)
}

// hiddenBy lists the paths of a tree at target that other grants cover or make read-only.
func hiddenBy(grants []Grant, tree, target string) (hidden []string) {
	for _, other := range grants {
		path, inside := strings.CutPrefix(other.Target, target+"/")
		if inside && (other.ReadOnly || other.Source != filepath.Join(tree, path)) {
			hidden = append(hidden, path)
		}
	}
	return hidden
}

// outOfReach lists the files that the box's Git has moved to another version
// without being able to write them, as a switch, merge or pull does.
func (e *exchange) outOfReach(staged staging) (paths []string) {
	readOnly := e.repo.configsInTree()
	for _, change := range staged.changes {
		if !e.reaches(change.path) || (e.Branch == "" && slices.Contains(readOnly, change.path)) {
			paths = append(paths, change.path)
		}
	}
	return paths
}

// stayBehind keeps the user's checkout on its commit. Following the box would
// leave the files that it cannot reach looking like edits that undo its change,
// and writing them would let it change what it was not given.
func (e *exchange) stayBehind(ctx context.Context, unreached, proposed []string) error {
	for _, name := range proposed {
		if e.hostHead == symbolic+name {
			e.Own[name] = e.inside[name]
		} else if err := e.accept(ctx, name); err != nil {
			return err
		}
	}
	if !e.Behind {
		e.Untold.add("the box's Git changed %s, which the box cannot reach, so your checkout stays on its commit; the box's commits get a branch when it stops", Some(unreached))
	}
	e.Behind = true
	return nil
}

// syncSparse marks in the host's index the files that the box's sparse checkout
// has taken away, and unmarks those that it has brought back. Only a missing
// file is ever marked, so a mark hides no edit.
func (e *exchange) syncSparse(ctx context.Context, staged staging) error {
	if len(staged.sparse) == 0 {
		return nil
	}
	host, err := e.repo.index(ctx)
	if err != nil {
		return err
	}
	var mark, unmark []string
	err = filetree.Walk(e.repo.Tree, func(root *filetree.Dir) error {
		for _, entry := range host.entries {
			path := string(entry.path)
			leftOut, concerned := staged.sparse[path]
			switch marked := entry.extended&skipWorktree != 0; {
			case !concerned || entry.stage() != 0 || !e.reaches(path):
			case leftOut && !marked && markAt(root, path) == "":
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
	e.Sparse = e.Sparse || (len(mark) > 0 && !e.repo.settings.isOn("core.sparsecheckout"))
	if err := e.repo.markEach(ctx, mark, "--skip-worktree"); err != nil {
		return contention{err}
	}
	if err := e.repo.markEach(ctx, unmark, "--no-skip-worktree"); err != nil {
		return contention{err}
	}
	return nil
}

func (r repo) markEach(ctx context.Context, paths []string, mark string) error {
	if len(paths) == 0 {
		return nil
	}
	return r.changeIndex(ctx, joinFields(paths), "update-index", mark, "-z", "--stdin")
}

// sparseChanges tells, for each path whose mark or marked entry has changed,
// whether it is now left out.
func sparseChanges(old, current index, changes []restaging) map[string]bool {
	wasLeftOut, sparse := map[string]bool{}, map[string]bool{}
	for _, e := range old.entries {
		if e.extended&skipWorktree != 0 {
			wasLeftOut[string(e.path)] = true
		}
	}
	for _, e := range current.entries {
		if leftOut := e.extended&skipWorktree != 0; leftOut != wasLeftOut[string(e.path)] {
			sparse[string(e.path)] = leftOut
		}
	}
	// Staging an entry anew on the host drops its mark.
	for _, change := range changes {
		if len(change.entries) == 1 && change.entries[0].extended&skipWorktree != 0 {
			sparse[change.path] = true
		}
	}
	return sparse
}

// endSparse gives the user back the files that a live box's sparse checkout took away.
func (r repo) endSparse(ctx context.Context) error {
	file, err := r.index(ctx)
	if err != nil {
		return err
	}
	var missing []string
	for _, e := range file.entries {
		if path := string(e.path); e.extended&skipWorktree != 0 && !exists(filepath.Join(r.Tree, path)) {
			missing = append(missing, path)
		}
	}
	if err := r.markEach(ctx, missing, "--no-skip-worktree"); err != nil {
		return err
	}
	// Without --force this writes only what is missing.
	return r.changeIndex(ctx, joinFields(missing), "checkout-index", "--index", "--quiet", "-z", "--stdin")
}
