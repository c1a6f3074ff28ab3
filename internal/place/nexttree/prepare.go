package nexttree

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

// prepare makes the repository's folder hold the cut's files, unless it does already
// or they would take too much room. The caller holds the folder's lock.
func (c Cut) prepare(ctx context.Context) error {
	if ready, fits := c.load(ctx); fits && ready.Commit == c.Commit {
		return nil
	}
	if err := discard(c.folder()); err != nil {
		return err
	}
	err := c.write(ctx)
	if err != nil {
		err = errors.Join(err, discard(c.folder()))
	}
	return err
}

func (c Cut) write(ctx context.Context) error {
	key, err := c.key(ctx)
	if err != nil {
		return err
	}
	paths, size, err := c.listFiles(ctx)
	if err != nil {
		return err
	}
	if !hasRoom(c.folder(), size) {
		return nil
	}
	if err := os.Mkdir(c.path(treeName), 0o777); err != nil {
		return err
	}
	unfiltered, filters := withoutFilters(c.Repo)
	checkout := warmtree.CheckoutOf(unfiltered, c.path(treeName), c.path(indexName))
	checkout.Rules = warmtree.RulesOf(c.Repo)
	if _, err := gitrepo.CheckOut(ctx, checkout.Git, c.Commit, nil); err != nil {
		return err
	}
	filtered, err := gitrepo.FiltersAmong(ctx, checkout.Git, filters, paths)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return filtered[path] == "" })
	if err := os.WriteFile(c.path(filteredName), []byte(git.JoinFields(paths)), 0o600); err != nil {
		return err
	}
	if c.Warm != nil {
		if err := c.Warm.Give(ctx, checkout); err != nil {
			return err
		}
	}
	return c.markReady(ctx, key)
}

// listFiles returns the commit's plain files, and the room that the whole tree will take.
func (c Cut) listFiles(ctx context.Context) (paths []string, size warmtree.Summary, err error) {
	const block = 4096
	if c.Warm != nil {
		size = c.Warm.Summary
	}
	listing, err := c.Repo.Bare().Fields(ctx, nil, "ls-tree", "-r", "-l", "-z", c.Commit)
	for _, line := range listing {
		// The mode, type, object and size come before the path.
		about, path, _ := strings.Cut(line, "\t")
		bytes, _ := strconv.ParseInt(about[strings.LastIndexByte(about, ' ')+1:], 10, 64)
		size.Files++
		size.Bytes += bytes + block
		if strings.HasPrefix(about, "100") {
			paths = append(paths, path)
		}
	}
	return paths, size, err
}

// withoutFilters returns the repository with none of the user's filters, and their names.
func withoutFilters(r gitrepo.Repo) (_ gitrepo.Repo, names []string) {
	r.Settings.Values = slices.DeleteFunc(slices.Clone(r.Settings.Values), func(v git.Setting) bool {
		isFilter := strings.HasPrefix(v.Key, "filter.")
		if isFilter {
			names = append(names, v.Subsection())
		}
		return isFilter
	})
	return r, names
}

// markReady writes the record, unless a setting has changed since the key was taken.
func (c Cut) markReady(ctx context.Context, key string) error {
	// A stamp proves nothing until the clock that dates files has moved on.
	time.Sleep(20 * time.Millisecond)
	folders := filestamp.Begin()
	add := func(dir *filetree.Dir, name string) error {
		stat, err := dir.Stat(name)
		folders.Add(dir.Path+name, filestamp.Of(&stat))
		return err
	}
	err := filetree.Walk(c.path(treeName), func(root *filetree.Dir) error {
		return errors.Join(add(root, "."), root.Descend(func(dir *filetree.Dir, entry filetree.Entry) (bool, error) {
			if !entry.IsDir {
				return false, nil
			}
			return true, add(dir, entry.Name)
		}))
	})
	if err != nil {
		return err
	}
	now, err := c.key(ctx)
	if err != nil {
		return err
	}
	if _, reliable := folders.Sum(); now != key || !reliable {
		return errors.New("the tree or its settings changed while it was prepared")
	}
	return filestamp.Save(c.path(recordName), record{Commit: c.Commit, Key: key}, folders)
}
