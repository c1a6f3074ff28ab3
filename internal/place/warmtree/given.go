package warmtree

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

// Given is what a place remembers of the repositories among its warm files. Their
// commits and files may exist nowhere else, but setup can make them again.
type Given struct {
	Repositories []string `json:"repositories"`
	// At is a moment after they were copied, and before any box could write them.
	At int64 `json:"at"`
}

// Given is called once a place has its files. It returns nil if these hold no repository.
func (f *Files) Given() (*Given, error) {
	repositories, err := f.list(repositoriesName)
	if len(repositories) == 0 {
		return nil, err
	}
	// The clock that dates files has to move on first.
	for copied := time.Now().UnixNano(); filestamp.Now() <= copied; {
		time.Sleep(time.Millisecond)
	}
	return &Given{repositories, filestamp.Now()}, nil
}

// Untouched lists the repositories in which nothing has changed since, by the times
// that no program can set. They hold no work.
func (g *Given) Untouched(tree string) (paths []string) {
	if g == nil {
		return nil
	}
	errChanged := errors.New("changed")
	check := func(dir *filetree.Dir, entry filetree.Entry) (enter bool, err error) {
		// Each boot links the index, and git status writes it anew. What is staged shows in the files or the objects.
		if name := dir.Path + entry.Name; entry.Name == ".git" && entry.IsDir || strings.HasSuffix(name, "/.git/index") {
			return entry.IsDir, nil
		}
		stat, err := dir.Stat(entry.Name)
		if err == nil && filestamp.Of(&stat).ChangedSince(g.At) {
			err = errChanged
		}
		return entry.IsDir, err
	}
	for _, path := range g.Repositories {
		err := filetree.WalkBelow(tree, filepath.Clean(path), func(top *filetree.Dir) error {
			if _, err := check(top, filetree.Entry{}); err != nil {
				return err
			}
			return top.Descend(check)
		})
		if err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}
