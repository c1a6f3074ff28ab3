package checkpoint

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/filestamp"
)

// A source is what differs between the kinds of place.
type source interface {
	// open comes before all else. It returns the user's repository, if the store borrows from one.
	open(ctx context.Context) (*gitrepo.Repo, error)
	// rules changes when the answers of choose may, apart from changes in the tree or the index.
	rules() string
	// isRule reports whether a file of that name can change the answers of choose.
	isRule(name string) bool
	// choose says what to do with each of the paths. Those of folders end in a slash.
	choose(ctx context.Context, paths []string) ([]kind, error)
	// positionKey changes when the commits or the index do. It is empty for a place without them.
	positionKey(ctx context.Context) (string, error)
	// moveTo changes the commits and the index, whose objects the place's repository has.
	moveTo(ctx context.Context, from, to gitrepo.Position, reason, message string) (place.Notes, error)
}

type worktreeSource struct {
	*worktree.Worktree
	own gitrepo.Repo
}

func (w *worktreeSource) open(ctx context.Context) (_ *gitrepo.Repo, err error) {
	w.own, _, err = w.OpenRepos(ctx)
	return &w.own, err
}

func (w *worktreeSource) rules() string {
	inputs := filestamp.Begin()
	inputs.AddTarget(filepath.Join(w.Common, "info", "exclude"))
	inputs.AddTarget(w.own.Settings.ExcludesFile())
	sum, reliable := inputs.Sum()
	if !reliable {
		return fmt.Sprint("changing at ", filestamp.Now())
	}
	return fmt.Sprint(sum)
}

func (w *worktreeSource) isRule(name string) bool { return name == ".gitignore" || isGitEntry(name) }

// isGitEntry reports whether a name is that of a .git, or of one that was disarmed.
func isGitEntry(name string) bool {
	return strings.EqualFold(name, ".git") || strings.HasPrefix(name, ".git"+gitrepo.AsideSuffix)
}

// choose takes what a review does: all that is tracked or not ignored, apart from nested repositories.
func (w *worktreeSource) choose(ctx context.Context, paths []string) ([]kind, error) {
	questions := make([]string, len(paths))
	for i, path := range paths {
		// The prefix keeps Git from taking a leading colon for the start of a pattern.
		questions[i] = "./" + strings.TrimSuffix(path, "/")
	}
	// With the index, Git would go through all of it for each path.
	answers, err := w.own.Git().Fields(ctx, strings.NewReader(git.JoinFields(questions)), "check-ignore", "--no-index", "-z", "--stdin")
	const noneIgnored = 1
	if err != nil && !git.ExitedWith(err, noneIgnored) {
		return nil, err
	}
	slices.Sort(answers)
	readIndex := sync.OnceValues(func() (gitindex.File, error) { return w.own.Index(ctx) })
	kinds := make([]kind, len(paths))
	for i, path := range paths {
		switch _, isIgnored := slices.BinarySearch(answers, questions[i]); {
		case isIgnored:
			kinds[i] = ignored
		case isFolder(path) && worktree.IsRepository(filepath.Join(w.Tree, path)):
			kinds[i] = nested
		default:
			kinds[i] = saved
			continue
		}
		index, err := readIndex()
		if err != nil {
			return nil, err
		}
		if tracks(index.Index, path) {
			kinds[i] = saved
		}
	}
	return kinds, nil
}

// tracks reports whether an index has a file, or any file below a folder.
func tracks(index gitindex.Index, path string) bool {
	at, found := index.Find(path)
	return found || (isFolder(path) && at < len(index.Entries) && strings.HasPrefix(string(index.Entries[at].Path), path))
}

func (w *worktreeSource) positionKey(ctx context.Context) (string, error) {
	commits, err := w.CurrentCommits(ctx, w.own)
	return fmt.Sprint(commits, gitrepo.IndexStamp(w.own.IndexPath())), err
}

func (w *worktreeSource) moveTo(ctx context.Context, from, to gitrepo.Position, reason, message string) (place.Notes, error) {
	return w.MoveTo(ctx, w.own, from, to, reason, message)
}
