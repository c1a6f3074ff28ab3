package nexttree

import (
	"context"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Taken tree is in its place, and still has to be finished.
type Taken struct {
	cut      Cut
	tree     string
	index    []byte
	filtered []string
	behind   bool // it is at another commit
}

// Take puts the prepared tree in place of the folder tree, which the caller has just made
// with every permission that the umask allows. It returns nil if there is none that fits.
func Take(ctx context.Context, c Cut, tree string) *Taken {
	if !filetree.Exists(c.path(recordName)) {
		return nil
	}
	lock, err := state.TryLockDir(c.folder())
	if err != nil {
		return nil
	}
	defer lock.Unlock()
	if !givesSameModes(tree, c.path(treeName)) {
		// Its record says nothing of modes, so it would otherwise be kept for good.
		_ = os.Remove(c.path(recordName))
		return nil
	}
	ready, fits := c.load(ctx)
	if !fits || !c.canUpdate(ctx, ready.Commit) {
		return nil
	}
	index, indexErr := os.ReadFile(c.path(indexName))
	filtered, listErr := os.ReadFile(c.path(filteredName))
	if indexErr != nil || listErr != nil || os.Remove(c.path(recordName)) != nil || unix.Rename(c.path(treeName), tree) != nil {
		return nil
	}
	return &Taken{cut: c, tree: tree, index: index, filtered: git.SplitFields(filtered), behind: ready.Commit != c.Commit}
}

// canUpdate reports whether a tree that goes from a commit to the cut's ends up like a fresh one.
func (c Cut) canUpdate(ctx context.Context, from string) bool {
	if from == c.Commit {
		return true
	}
	differences, err := c.Repo.Bare().DifferencesWithFolders(ctx, from, c.Commit)
	if err != nil {
		return false
	}
	seen := map[string]bool{}
	for _, d := range differences {
		// These decide about the files that stay, too.
		folded := strings.ToLower(d.Path)
		if git.OneOf(path.Base(folded), ".gitattributes .gitignore") {
			return false
		}
		// Where case is ignored, a folder that is renamed in case alone would keep its old name.
		if seen[folded] && c.Repo.Settings.IsOn("core.ignorecase") {
			return false
		}
		seen[folded] = true
		if d.Old.Mode != d.New.Mode && c.Warm != nil && filetree.Exists(path.Join(c.Warm.Root(), d.Path)) {
			return false
		}
	}
	return true
}

// Finish writes the tree's index, and brings its files to the cut's commit. It
// reports what gitrepo.CheckOut does.
func (t *Taken) Finish(ctx context.Context, index string) (complete bool, err error) {
	// With the time of now, Git need not doubt the files that were written in the index's own second.
	if err := os.WriteFile(index, t.index, 0o666); err != nil {
		return false, err
	}
	if !t.behind && len(t.filtered) == 0 {
		return true, nil
	}
	if err := t.cut.Repo.FetchMissing(ctx, t.cut.Commit); err != nil {
		return false, err
	}
	err = filetree.Walk(t.tree, func(root *filetree.Dir) error {
		for _, name := range t.filtered {
			if err := root.At(name, (*filetree.Dir).Unlink); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	checkout := warmtree.CheckoutOf(t.cut.Repo, t.tree, index)
	complete, err = gitrepo.CheckOut(ctx, checkout.Git, t.cut.Commit, nil)
	if err != nil || t.cut.Warm == nil {
		return complete, err
	}
	return complete, t.cut.Warm.Redate(checkout)
}
