package worktree

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// Size measures the work that has not landed, on a worktree from Read. While
// nothing has changed it runs no Git.
func (w *Worktree) Size(ctx context.Context) (place.Size, error) {
	own, parent, err := w.OpenRepos(ctx)
	if err != nil {
		return place.Size{}, err
	}
	// The work counts from the newest of these that it builds on.
	tip, _ := own.Tip(ctx)
	earlier := []string{w.Start}
	if tip != w.Start {
		base, _ := w.target(ctx, parent)
		earlier = git.ObjectIDsIn(w.Start + " " + w.Landed + " " + base)
	}
	cache := gitrepo.ListingCache[place.Size]{Path: w.Store.CachePath(w.Tree, "size"), Repo: own, Key: strings.Join(earlier, " ")}
	return cache.Get(ctx, func() (size place.Size, status gitrepo.Status, err error) {
		status, err = own.AskStatus(ctx)
		if err != nil {
			return size, status, err
		}
		from := tip
		if !slices.Contains(earlier, tip) {
			from, err = own.Bare().Run(ctx, append([]string{"merge-base", tip}, earlier...)...)
		}
		if err != nil || (from == tip && !status.Dirty()) {
			return size, status, err
		}
		err = own.WithExactIndex(ctx, func(g git.Repo) error {
			if err := addTracked(ctx, g, from, &size); err != nil || !status.Untracked {
				return err
			}
			return addUntracked(ctx, g, w.Tree, &size)
		})
		return size, status, err
	})
}

func addTracked(ctx context.Context, g git.Repo, from string, size *place.Size) error {
	listing, err := g.WithConfig("core.bigFileThreshold=8m").Run(ctx, "diff-index", "--numstat", "--find-renames", "--ignore-submodules=dirty", from, "--")
	for line := range strings.Lines(listing) {
		// Git quotes a path that has a line break, and gives a binary file "-" for both counts.
		counts := strings.SplitN(line, "\t", 3)
		if len(counts) < 3 {
			continue
		}
		added, _ := strconv.Atoi(counts[0])
		removed, _ := strconv.Atoi(counts[1])
		size.Files++
		size.Added += added
		size.Removed += removed
	}
	return err
}

func addUntracked(ctx context.Context, g git.Repo, tree string, size *place.Size) error {
	paths, err := g.Fields(ctx, nil, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	return filetree.Walk(tree, func(root *filetree.Dir) error {
		for _, path := range paths {
			size.AddFile(nil, root, path)
		}
		return nil
	})
}
