package gitrepo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/git"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A ListingCache keeps what a listing has learnt from Git about one checkout.
// Nothing that removes or lands may use it.
type ListingCache[T any] struct {
	Path string
	Repo Repo
	// Key and Folders are what else the answer depends on. The folders are absolute.
	Key     string
	Folders []string
	// Skip, if set, picks out the answers that must not be kept.
	Skip func(T) bool
}

// A cachedAnswer is an answer with the key under which it holds.
type cachedAnswer[T any] struct {
	Value    T      `json:"value"`
	Upstream string `json:"upstream"`
	Key      string `json:"key"`
}

// Get calls ask only if something has changed since the answer in the cache. With its
// answer, ask returns the checkout's status, which says what files that depends on.
func (c ListingCache[T]) Get(ctx context.Context, ask func() (T, Status, error)) (T, error) {
	last, holds := filestamp.Load(c.Path, c.Repo.Tree, func(last cachedAnswer[T]) bool { return last.Key == c.keyFor(ctx, last.Upstream) })
	if holds {
		return last.Value, nil
	}

	inputs, key := filestamp.Begin(), c.keyFor(ctx, last.Upstream)
	inputs.AddTarget(filepath.Join(c.Repo.Common, "info", "exclude"))
	inputs.AddTarget(c.Repo.Settings.ExcludesFile())
	for _, folder := range c.Folders {
		AddFolder(inputs, folder)
	}
	fresh, status, err := ask()
	if err != nil || c.Skip != nil && c.Skip(fresh) {
		_ = os.Remove(c.Path)
		return fresh, err
	}
	addCheckout(inputs, c.Repo.Tree, status.Ignored)
	next := cachedAnswer[T]{fresh, status.Upstream, c.keyFor(ctx, status.Upstream)}
	if key == c.keyFor(ctx, last.Upstream) {
		_ = filestamp.Save(c.Path, next, inputs)
	}
	return fresh, nil
}

// keyFor describes what git status reads besides the files.
func (c ListingCache[T]) keyFor(ctx context.Context, upstream string) string {
	r := c.Repo
	commit, ref := r.Tip(ctx)
	key := fmt.Sprint(c.Key, commit, ref, r.Settings.Values, IndexStamp(r.IndexPath()))
	if upstream != "" {
		key += r.Ref(ctx, git.Remotes+upstream) + r.Ref(ctx, git.Heads+upstream)
	}
	return state.ShortHash(key)
}

// addCheckout adds the files that are not ignored, by their paths from the tree.
func addCheckout(inputs *filestamp.Inputs, tree string, ignored []string) {
	skip := map[string]bool{}
	for _, path := range ignored {
		// A .gitignore applies even if it is ignored itself.
		skip[strings.TrimSuffix(path, "/")] = !strings.HasSuffix(path, ".gitignore")
	}
	inputs.AddTarget(tree)
	_ = filetree.Descend(tree, func(dir *filetree.Dir, entry filetree.Entry) (enter bool, _ error) {
		return !skip[dir.Path+entry.Name] && addEntry(inputs, "", dir, entry), nil
	})
}

// AddFolder adds a folder with all that is in it, or that it is missing.
func AddFolder(inputs *filestamp.Inputs, folder string) {
	if stat := inputs.AddFile(folder); !filetree.IsDir(&stat) {
		return
	}
	_ = filetree.Descend(folder, func(dir *filetree.Dir, entry filetree.Entry) (enter bool, _ error) {
		return addEntry(inputs, folder+"/", dir, entry), nil
	})
}

// addEntry adds anything but a .git, and reports whether it is a folder to go into.
func addEntry(inputs *filestamp.Inputs, prefix string, dir *filetree.Dir, entry filetree.Entry) bool {
	if entry.Name == ".git" {
		return false
	}
	stat, _ := dir.Stat(entry.Name)
	inputs.Add(prefix+dir.Path+entry.Name, filestamp.Of(&stat))
	return entry.IsDir
}

// Tidy deletes the caches that have not been written for maxAge, or with zero all of them.
func (s Store) Tidy(maxAge time.Duration) {
	_ = filetree.Remove(filepath.Join(s.Dir, "spares")) // release 0.1.0 kept trees there
	caches := s.CacheDir()
	entries, _ := os.ReadDir(caches)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && (maxAge == 0 || time.Since(info.ModTime()) > maxAge) {
			_ = filetree.Remove(filepath.Join(caches, entry.Name()))
		}
	}
}
