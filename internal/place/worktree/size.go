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
		if err == nil && (from != tip || status.Staged || status.Unstaged) {
			err = own.WithExactIndex(ctx, func(g git.Repo) error { return addTracked(ctx, g, from, &size) })
		}
		if err == nil && status.Untracked {
			err = addUntracked(ctx, own, status, &size)
		}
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

func addUntracked(ctx context.Context, own gitrepo.Repo, status gitrepo.Status, size *place.Size) (err error) {
	var paths []string
	for _, line := range status.Files {
		if strings.HasPrefix(line, "??") {
			paths = append(paths, gitrepo.PathIn(line))
		}
	}
	// The status names a new folder, and not the files in it.
	if slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, "/") }) {
		paths, err = own.Git().Fields(ctx, nil, "ls-files", "-z", "--others", "--exclude-standard")
		if err != nil {
			return err
		}
	}
	return filetree.Walk(own.Tree, func(root *filetree.Dir) error {
		for _, path := range paths {
			size.AddFile(nil, root, path)
		}
		return nil
	})
}
