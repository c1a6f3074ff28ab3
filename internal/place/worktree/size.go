package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A Measure is what a listing knows of the work that has not landed.
type Measure struct {
	place.Size
	// Paths are the changed ones, sorted.
	Paths []string
	// From is the commit that the work counts from.
	From string
	// Version is new whenever the work may have changed.
	Version string
	// Onto is the ref of the branch that the work lands on, and Base is where that stands.
	Onto, Base string `json:"-"`
}

// IsBehind reports whether the base has moved on since the work began.
func (m Measure) IsBehind() bool { return m.Base != m.From }

// BaseNow returns the user's repository, and the commit that the work would land on.
func (w *Worktree) BaseNow(ctx context.Context) (gitrepo.Repo, string, error) {
	_, parent, err := w.OpenRepos(ctx)
	if err != nil {
		return parent, "", err
	}
	base, _ := w.target(ctx, parent)
	return parent, cmp.Or(base, w.Start), nil
}

// Measure is for a worktree from Read. While nothing has changed it runs no Git.
func (w *Worktree) Measure(ctx context.Context) (Measure, error) {
	own, parent, err := w.OpenRepos(ctx)
	if err != nil {
		return Measure{}, err
	}
	base, onto := w.target(ctx, parent)
	// The work counts from the newest of these that it builds on.
	tip, _ := own.Tip(ctx)
	earlier := []string{w.Start}
	if tip != w.Start {
		earlier = git.ObjectIDsIn(w.Start + " " + w.Landed + " " + base)
	}
	cache := gitrepo.ListingCache[Measure]{Path: w.Store.CachePath(w.Tree, "measure"), Repo: own, Key: strings.Join(earlier, " ")}
	m, err := cache.Get(ctx, func() (m Measure, status gitrepo.Status, err error) {
		status, err = own.AskStatus(ctx)
		if err != nil {
			return m, status, err
		}
		m.From, m.Version = tip, rand.Text()
		if !slices.Contains(earlier, tip) {
			m.From, err = own.Bare().Run(ctx, append([]string{"merge-base", tip}, earlier...)...)
		}
		if err == nil && (m.From != tip || status.Staged || status.Unstaged) {
			err = own.WithExactIndex(ctx, func(g git.Repo) error { return m.addTracked(ctx, g) })
		}
		if err == nil && status.Untracked {
			err = m.addUntracked(ctx, own, status)
		}
		slices.Sort(m.Paths)
		return m, status, err
	})
	m.Onto, m.Base = onto, base
	return m, err
}

func (m *Measure) addTracked(ctx context.Context, g git.Repo) error {
	fields, err := g.WithConfig("core.bigFileThreshold=8m").Fields(ctx, nil, "diff-index", "-z", "--numstat", "--find-renames", "--ignore-submodules=dirty", m.From, "--")
	for len(fields) > 0 {
		// A binary file has "-" for both counts. A renamed one has no path here, and two in the next fields.
		counts := strings.SplitN(fields[0], "\t", 3)
		paths, rest := counts[2:], fields[1:]
		if counts[2] == "" {
			paths, rest = fields[1:3], fields[3:]
		}
		added, _ := strconv.Atoi(counts[0])
		removed, _ := strconv.Atoi(counts[1])
		m.Files++
		m.Added += added
		m.Removed += removed
		m.Paths, fields = append(m.Paths, paths...), rest
	}
	return err
}

func (m *Measure) addUntracked(ctx context.Context, own gitrepo.Repo, status gitrepo.Status) (err error) {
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
	m.Paths = append(m.Paths, paths...)
	return filetree.Walk(own.Tree, func(root *filetree.Dir) error {
		for _, path := range paths {
			m.AddFile(nil, root, path)
		}
		return nil
	})
}
