package warmtree

import (
	"bytes"
	"cmp"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/parallel"
)

// cargo and make rebuild what is older than its source, and Python and Go's test
// cache what saw its source at any other time. So a tracked file that is as setup
// had it gets the time that it had then, and every other file keeps the time of
// its checkout, which is later than all that setup built.

// A comparison says how a checkout's tracked files differ from setup's.
type comparison struct {
	// then has, for each entry of the checkout's index, the time of setup's file at
	// that path, if it had one. same says whether that file had the same content.
	then []unix.Timespec
	same []bool
	// folders has those with tracked files, each with whether any of these differ.
	folders map[string]bool
	// oldest is the time for the folders in which nothing differs.
	oldest       unix.Timespec
	ignoresAlike bool
}

func (c *comparison) isTrackedFolder(name string) bool {
	_, tracked := c.folders[name]
	return tracked || name == "."
}

// compare goes through both indexes at once, as Git keeps them sorted.
func (f *Files) compare(index gitindex.Index, rules Rules) (*comparison, error) {
	setup, err := gitindex.Read(filepath.Join(f.Dir, indexName), index.HashSize)
	if err != nil {
		return nil, err
	}
	c := &comparison{
		then: make([]unix.Timespec, len(index.Entries)), same: make([]bool, len(index.Entries)),
		folders: trackedFolders(index), ignoresAlike: rules.Ignoring == f.Rules.Ignoring,
	}
	rest := setup.Entries
	for i, entry := range index.Entries {
		for ; len(rest) > 0 && bytes.Compare(rest[0].Path, entry.Path) < 0; rest = rest[1:] {
			c.noteDifference(string(rest[0].Path))
		}
		if len(rest) > 0 && bytes.Equal(rest[0].Path, entry.Path) {
			c.then[i] = rest[0].Stat().Mtim
			// An entry without a time may not describe its file.
			known := c.then[i].Sec != 0 && entry.Stat().Mtim.Sec != 0
			c.same[i] = known && rules.Converting == f.Rules.Converting && entry.SameFile(rest[0])
			rest = rest[1:]
		}
		if !c.same[i] {
			c.noteDifference(string(entry.Path))
		} else if c.oldest.Sec == 0 || c.then[i].Sec < c.oldest.Sec {
			c.oldest = unix.Timespec{Sec: c.then[i].Sec}
		}
	}
	for _, deleted := range rest {
		c.noteDifference(string(deleted.Path))
	}
	return c, nil
}

// trackedFolders has an entry, which is false, for each folder above a tracked file.
func trackedFolders(index gitindex.Index) map[string]bool {
	folders := map[string]bool{}
	for _, entry := range index.Entries {
		for name := entry.Path; bytes.IndexByte(name, '/') >= 0; {
			name = name[:bytes.LastIndexByte(name, '/')]
			if _, known := folders[string(name)]; known {
				break
			}
			folders[string(name)] = false
		}
	}
	return folders
}

func (c *comparison) noteDifference(name string) {
	c.ignoresAlike = c.ignoresAlike && path.Base(name) != ".gitignore"
	for folder := path.Dir(name); folder != "." && !c.folders[folder]; folder = path.Dir(folder) {
		if c.isTrackedFolder(folder) {
			c.folders[folder] = true
		}
	}
}

// timeFor returns the time that an entry's file should have, given the one that it has.
func (c *comparison) timeFor(i int, now unix.Timespec) unix.Timespec {
	switch {
	case c.same[i]:
		return c.then[i]
	case c.then[i].Sec == now.Sec:
		// Python compares whole seconds, and setup may have ended only a moment ago.
		return unix.Timespec{Sec: now.Sec + 1}
	}
	return now
}

// setTimes dates the files and folders, and tells the index, so that Git need not read them again.
func (c *comparison) setTimes(checkout Checkout, index gitindex.File) error {
	failures := make([]error, len(index.Entries))
	err := filetree.Walk(checkout.Tree, func(root *filetree.Dir) error {
		parallel.For(len(index.Entries), 256, func(i int) {
			entry := index.Entries[i]
			now := entry.Stat().Mtim
			if wanted := c.timeFor(i, now); wanted != now && entry.Mode() != git.Submodule {
				failures[i] = redate(root, entry, wanted)
			}
		})
		for folder, differs := range c.folders {
			if !differs {
				_ = root.SetModified(folder, c.oldest) // at worst, something is built again
			}
		}
		return cmp.Or(failures...)
	})
	if err != nil {
		return err
	}
	return os.WriteFile(checkout.Index, index.Encode(), 0o666)
}

func redate(root *filetree.Dir, entry gitindex.Entry, to unix.Timespec) error {
	name := string(entry.Path)
	if err := root.SetModified(name, to); err != nil {
		return err
	}
	stat, err := root.Stat(name)
	entry.SetTimes(&stat)
	return err
}
