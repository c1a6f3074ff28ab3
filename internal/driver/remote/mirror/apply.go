package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
)

// pendingPrefix starts the names of files that are still being written.
const pendingPrefix = ".dabs-pending-"

// errOvertaken is a change that a later one has made stale. The next comparison settles it.
var errOvertaken = errors.New("changed meanwhile")

func (t Tree) check(name Text) error {
	// ValidPath wants UTF-8, which file names need not be.
	if path := string(name); path == "." || !fs.ValidPath(strings.ToValidUTF8(path, "?")) || t.hides(path) {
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
		if failures[i] = t.check(c.New.Path); failures[i] == nil && c.clears() {
			failures[i] = root.At(string(c.New.Path), func(dir *filetree.Dir, name string) error { return remove(dir, name, c.Old) })
			if filetree.Absent(failures[i]) {
				failures[i] = nil
			}
			changes[i].Old = Entry{}
		}
	}
	var group sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() {
			for i := worker * len(changes) / workers; i < (worker+1)*len(changes)/workers; i++ {
				if c := changes[i]; failures[i] == nil && c.New.Kind != "" {
					failures[i] = root.MakeAt(string(c.New.Path), func(dir *filetree.Dir, name string) error { return t.put(dir, name, c, store) })
				}
			}
		})
	}
	group.Wait()
	for i, failure := range failures {
		if made[i] = failure == nil; !errors.Is(failure, errOvertaken) {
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
	return cmp.Or(err, errOvertaken)
}

func remove(dir *filetree.Dir, name string, old Entry) error {
	err := stillHas(dir, name, old)
	if err == nil {
		err = dir.Unlink(name)
	}
	if errors.Is(err, unix.ENOTEMPTY) {
		return errOvertaken
	}
	return err
}

func (t Tree) put(dir *filetree.Dir, name string, c Change, store Store) (err error) {
	pending := fmt.Sprintf("%s%x", pendingPrefix, rand.Uint64())
	switch c.New.Kind {
	case Folder:
		return dir.Make(name)
	case Link:
		err = dir.Symlink(string(c.New.Content), pending)
	default:
		err = t.write(dir, pending, c.New, store)
	}
	if err == nil {
		err = stillHas(dir, name, c.Old)
	}
	if err == nil {
		err = dir.Rename(pending, dir, name)
	}
	// Renaming one name of a file to another leaves both.
	if err != nil || t.ReadOnly {
		_ = dir.Unlink(pending)
	}
	return err
}

func (t Tree) write(dir *filetree.Dir, name string, e Entry, store Store) error {
	stored, err := store.path(e.Content)
	if err != nil || (t.ReadOnly && dir.LinkFrom(stored, name) == nil) {
		return err
	}
	content, err := os.Open(stored)
	if errors.Is(err, fs.ErrNotExist) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	defer content.Close()
	file, err := dir.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// Git's index knows files by their times.
	return errors.Join(err, file.Chmod(e.Mode.Perm()), file.Close(), dir.SetModified(name, unix.NsecToTimespec(e.Modified)))
}
