package gitrepo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A ListingCache keeps what a listing has learnt from Git about one checkout.
// Nothing that removes or lands may use it.
type ListingCache struct {
	Path string
	Repo Repo
	// Key and Folders are what else the answer depends on. The folders are absolute.
	Key     string
	Folders []string
}

// An Answer is something learnt from a checkout, with its status at the time.
type Answer[T any] struct {
	Value     T
	Status    Status
	Cacheable bool
}

// A cachedAnswer is an answer with the key under which it holds.
type cachedAnswer[T any] struct {
	Value    T      `json:"value"`
	Upstream string `json:"upstream"`
	Key      string `json:"key"`
}

// AskCached calls ask only if something has changed since the answer in the cache.
func AskCached[T any](ctx context.Context, c ListingCache, ask func() (Answer[T], error)) (T, error) {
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
	fresh, err := ask()
	if err != nil || !fresh.Cacheable {
		_ = os.Remove(c.Path)
		return fresh.Value, err
	}
	addCheckout(inputs, c.Repo.Tree, fresh.Status.Ignored)
	next := cachedAnswer[T]{fresh.Value, fresh.Status.Upstream, c.keyFor(ctx, fresh.Status.Upstream)}
	if key == c.keyFor(ctx, last.Upstream) {
		_ = filestamp.Save(c.Path, next, inputs)
	}
	return fresh.Value, nil
}

// keyFor describes what git status reads besides the files.
func (c ListingCache) keyFor(ctx context.Context, upstream string) string {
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
