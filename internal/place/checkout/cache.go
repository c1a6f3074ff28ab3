package checkout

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

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

// A listingCache keeps what a listing has learnt from Git about one checkout.
// Nothing that removes or lands may use it.
type listingCache struct {
	path string
	repo repo
	// key and folders are what else the answer depends on. The folders are absolute.
	key     string
	folders []string
}

// An answer is something learnt from a checkout, with its status at the time.
type answer[T any] struct {
	value     T
	status    status
	cacheable bool
}

// A cachedAnswer is the first line of a cache's file. The record of its inputs follows.
type cachedAnswer[T any] struct {
	Value    T      `json:"value"`
	Upstream string `json:"upstream"`
	Key      string `json:"key"`
}

// askCached calls ask only if something has changed since the answer in the cache.
func askCached[T any](ctx context.Context, c listingCache, ask func() (answer[T], error)) (T, error) {
	data, _ := os.ReadFile(c.path)
	line, record, _ := bytes.Cut(data, []byte("\n"))
	var last cachedAnswer[T]
	_ = json.Unmarshal(line, &last)
	key := c.keyFor(ctx, last.Upstream)
	if last.Key == key && filestamp.Unchanged(c.repo.Tree, record) {
		return last.Value, nil
	}

	inputs := filestamp.Begin()
	inputs.AddTarget(filepath.Join(c.repo.Common, "info", "exclude"))
	inputs.AddTarget(c.repo.settings.excludesFile())
	for _, folder := range c.folders {
		addFolder(inputs, folder)
	}
	fresh, err := ask()
	if err != nil || !fresh.cacheable {
		_ = os.Remove(c.path)
		return fresh.value, err
	}
	addCheckout(inputs, c.repo.Tree, fresh.status.Ignored)
	record = inputs.Record()
	line, err = json.Marshal(cachedAnswer[T]{fresh.value, fresh.status.Upstream, c.keyFor(ctx, fresh.status.Upstream)})
	if err == nil && record != nil && key == c.keyFor(ctx, last.Upstream) {
		writeCache(c.path, slices.Concat(line, []byte("\n"), record))
	}
	return fresh.value, nil
}

// keyFor describes what git status reads besides the files.
func (c listingCache) keyFor(ctx context.Context, upstream string) string {
	r := c.repo
	commit, ref := r.tip(ctx)
	key := fmt.Sprint(c.key, commit, ref, r.settings.Values, indexStamp(r.indexPath()))
	if upstream != "" {
		key += r.ref(ctx, remotes+upstream) + r.ref(ctx, heads+upstream)
	}
	return keyOf(key)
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

// addFolder adds a folder with all that is in it, or that it is missing.
func addFolder(inputs *filestamp.Inputs, folder string) {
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
