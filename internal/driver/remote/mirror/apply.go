package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/parallel"
	"paddock/internal/sys/tarball"
)

// errStale means that a file has changed since it was listed. The next comparison sees that.
var errStale = errors.New("changed meanwhile")

func (t Tree) check(name Text) error {
	if path := string(name); !tarball.IsBelow(path) || t.hides(path) {
		return fmt.Errorf("%q is not a path that may be copied", path)
	}
	return nil
}

// Apply makes changes, which are sorted by path, with content from the store. It
// says which were made, and gives the first failure.
func (t Tree) Apply(changes []Change, store Store) (made []bool, err error) {
	made = make([]bool, len(changes))
	root, err := filetree.Open(t.Root)
	if err != nil {
		return made, err
	}
	defer root.Close()
	failures := make([]error, len(changes))
	for i, c := range slices.Backward(changes) {
		failures[i] = t.check(c.New.Path)
		if failures[i] == nil && c.clears() {
			failures[i] = root.At(string(c.New.Path), func(dir *filetree.Dir, name string) error { return remove(dir, name, c.Old) })
			if filetree.Absent(failures[i]) {
				failures[i] = nil
			}
			changes[i].Old = Entry{}
		}
	}
	// Neighbours go to one core, since two that write in one folder wait for each other.
	parallel.For(len(changes), 1+len(changes)/runtime.GOMAXPROCS(0), func(i int) {
		if c := changes[i]; failures[i] == nil && c.New.Kind != "" {
			failures[i] = root.MakeAt(string(c.New.Path), func(dir *filetree.Dir, name string) error { return t.put(dir, name, c, store) })
		}
	})
	for i, failure := range failures {
		made[i] = failure == nil
		if !errors.Is(failure, errStale) {
			err = cmp.Or(err, failure)
		}
	}
	return made, err
}

// clears reports whether Old must go first, as no rename can replace it.
func (c Change) clears() bool {
	return c.Old.Kind != "" && (c.New.Kind == "" || c.New.Kind == Folder || c.Old.Kind == Folder)
}

// stillHas checks that a name is as it was listed.
func stillHas(dir *filetree.Dir, name string, old Entry) error {
	stat, err := dir.Stat(name)
	if filetree.Absent(err) || (old.Kind == Folder && filetree.IsDir(&stat)) || (old.Kind != "" && old.describes(&stat)) {
		return nil
	}
	return cmp.Or(err, errStale)
}

func remove(dir *filetree.Dir, name string, old Entry) error {
	err := stillHas(dir, name, old)
	if err == nil {
		err = dir.Unlink(name)
	}
	if errors.Is(err, unix.ENOTEMPTY) {
		return errStale
	}
	return err
}

func (t Tree) put(dir *filetree.Dir, name string, c Change, store Store) error {
	if c.New.Kind == Folder {
		return dir.Make(name)
	}
	return tarball.Replace(dir, name, func(pending string) error {
		if err := t.create(dir, pending, c.New, store); err != nil {
			return err
		}
		return stillHas(dir, name, c.Old)
	})
}

func (t Tree) create(dir *filetree.Dir, name string, e Entry, store Store) error {
	if e.Kind == Link {
		return tarball.File{Target: string(e.Content)}.Create(dir, name)
	}
	stored, err := store.path(e.Content)
	if err != nil || (t.ReadOnly && dir.LinkFrom(stored, name) == nil) {
		return err
	}
	content, err := os.Open(stored)
	if errors.Is(err, fs.ErrNotExist) {
		return errStale
	} else if err != nil {
		return err
	}
	defer content.Close()
	// The time matters, because Git's index knows files by their times.
	return tarball.File{Content: content, Mode: e.Mode, Modified: e.Modified}.Create(dir, name)
}
