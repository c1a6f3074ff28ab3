package gitrepo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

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

// A cachedAnswer is the first line of a cache's file. The record of its inputs follows.
type cachedAnswer[T any] struct {
	Value    T      `json:"value"`
	Upstream string `json:"upstream"`
	Key      string `json:"key"`
}

// AskCached calls ask only if something has changed since the answer in the cache.
func AskCached[T any](ctx context.Context, c ListingCache, ask func() (Answer[T], error)) (T, error) {
	data, _ := os.ReadFile(c.Path)
	line, record, _ := bytes.Cut(data, []byte("\n"))
	var last cachedAnswer[T]
	_ = json.Unmarshal(line, &last)
	key := c.keyFor(ctx, last.Upstream)
	if last.Key == key && filestamp.Unchanged(c.Repo.Tree, record) {
		return last.Value, nil
	}

	inputs := filestamp.Begin()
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
	record = inputs.Record()
	line, err = json.Marshal(cachedAnswer[T]{fresh.Value, fresh.Status.Upstream, c.keyFor(ctx, fresh.Status.Upstream)})
	if err == nil && record != nil && key == c.keyFor(ctx, last.Upstream) {
		WriteCache(c.Path, slices.Concat(line, []byte("\n"), record))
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
	_ = filetree.Walk(tree, func(top *filetree.Dir) error { return addFiles(inputs, top, "", skip) })
}

// AddFolder adds a folder with all that is in it, or that it is missing.
func AddFolder(inputs *filestamp.Inputs, folder string) {
	parent, name := filepath.Split(folder)
	var stat unix.Stat_t
	_ = unix.Lstat(folder, &stat)
	inputs.Add(folder, filestamp.Of(&stat))
	_ = filetree.Walk(parent, func(top *filetree.Dir) error {
		return top.Each([]string{name}, func(dir *filetree.Dir) error { return addFiles(inputs, dir, parent, nil) })
	})
}

// addFiles passes over what it cannot read, as Git cannot read that either.
func addFiles(inputs *filestamp.Inputs, dir *filetree.Dir, prefix string, skip map[string]bool) error {
	entries, _ := dir.Read()
	var folders []string
	for _, entry := range append(entries, filetree.Entry{Name: "."}) {
		path := dir.Path + entry.Name
		switch {
		case entry.Name == ".git", skip[path]:
		case entry.IsDir:
			folders = append(folders, entry.Name)
		default:
			stat, _ := dir.Stat(entry.Name)
			inputs.Add(prefix+path, filestamp.Of(&stat))
		}
	}
	return dir.Each(folders, func(sub *filetree.Dir) error { return addFiles(inputs, sub, prefix, skip) })
}
