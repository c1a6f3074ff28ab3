package finder

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A Tip is a name under which a Git directory holds an object.
type Tip struct{ Label, Commit string }

// The labels of tips that are not refs.
const (
	stashLabel    = "stash"
	DetachedLabel = "detached"
	rebaseLabel   = "a rebase"
	MergeLabel    = "a merge"
)

func LabelOf(ref string) string { return strings.TrimPrefix(git.ShortName(ref), "refs/") }

// Describe spells a tip's label for a message.
func Describe(label string) string {
	switch label {
	case stashLabel:
		return label
	case DetachedLabel:
		return "detached HEAD"
	}
	return "work on " + label
}

// A refFolder is what one Git directory names: a repository's own, or that of
// one of its linked worktrees.
type refFolder struct {
	// loose has every namespace, and no symbolic ref. It overrides packed, which
	// stays text since it may be long and of no interest.
	loose  gitrepo.Refs
	packed string
	head   string
	// others are the stashes, and what a rebase or merge has put aside.
	others []Tip
	// damaged names the files that should hold an object or a ref, and do not.
	damaged []string
}

func (f refFolder) refs() gitrepo.Refs {
	all := gitrepo.Refs{}
	for line := range strings.SplitSeq(f.packed, "\n") {
		if id, ref, _ := strings.Cut(line, " "); git.IsObjectID(id) {
			all[ref] = id
		}
	}
	maps.Copy(all, f.loose)
	return all
}

func (f refFolder) tips() []Tip {
	var all []Tip
	named := f.refs()
	for _, name := range slices.Sorted(maps.Keys(named)) {
		all = append(all, Tip{LabelOf(name), named[name]})
	}
	if git.IsObjectID(f.head) {
		all = append(all, Tip{DetachedLabel, f.head})
	}
	return place.Union(all, f.others)
}

// readRefFolder reads a Git directory's refs as data. A reftable is the exception:
// only Git can read that, and it needs the objects too, so objects is then called.
func readRefFolder(ctx context.Context, dir *filetree.Dir, objects func() (gitrepo.Scratch, error)) (refFolder, error) {
	var folder refFolder
	var err error
	if filetree.Has(dir, "reftable") {
		folder, err = readReftable(ctx, dir, objects)
	} else {
		folder, err = readRefFiles(dir)
	}
	if err != nil {
		return folder, err
	}
	for _, aside := range []struct{ label, file string }{
		{stashLabel, "rebase-merge/autostash"}, {stashLabel, "rebase-apply/autostash"}, {stashLabel, "MERGE_AUTOSTASH"},
		{rebaseLabel, "rebase-merge/orig-head"}, {rebaseLabel, "rebase-apply/orig-head"}, {MergeLabel, "MERGE_HEAD"},
	} {
		text, err := readIfThere(dir, aside.file)
		if err != nil {
			return folder, err
		}
		for _, id := range git.ObjectIDsIn(text) {
			folder.others = append(folder.others, Tip{aside.label, id})
		}
	}
	return folder, nil
}

func readRefFiles(dir *filetree.Dir) (refFolder, error) {
	folder := refFolder{loose: gitrepo.Refs{}}
	// Loose ones first: packing writes the packed file before it deletes them.
	err := filetree.EachFile(dir, "refs", func(parent *filetree.Dir, name string) error {
		if strings.HasSuffix(name, ".lock") || strings.HasPrefix(name, ".") {
			return nil
		}
		value, err := readIfThere(parent, name)
		ref := strings.TrimPrefix(parent.Path, dir.Path) + name
		switch {
		case git.IsObjectID(value):
			folder.loose[ref] = value
		case err == nil && !strings.HasPrefix(value, git.Symbolic) && filetree.Has(parent, name):
			folder.damaged = append(folder.damaged, ref)
		}
		return err
	})
	if err != nil {
		return folder, err
	}
	if folder.packed, err = readIfThere(dir, "packed-refs"); err != nil {
		return folder, err
	}
	if folder.head, err = readIfThere(dir, "HEAD"); err != nil {
		return folder, err
	}
	if !git.IsObjectID(folder.head) && !strings.HasPrefix(folder.head, git.Symbolic) {
		folder.damaged = append(folder.damaged, "HEAD")
	}
	log, err := readIfThere(dir, "logs/refs/stash")
	// The stash's ref has only the newest entry, and its reflog has all.
	for line := range strings.Lines(log) {
		if words := strings.Fields(line); len(words) > 1 && git.IsObjectID(words[1]) {
			folder.others = append(folder.others, Tip{stashLabel, words[1]})
		}
	}
	return folder, err
}

func readReftable(ctx context.Context, dir *filetree.Dir, objects func() (gitrepo.Scratch, error)) (refFolder, error) {
	var folder refFolder
	objectStore, err := objects()
	if err != nil {
		return folder, err
	}
	s, err := objectStore.Child()
	if err != nil {
		return folder, err
	}
	defer s.Close()
	if err := s.Add("config", "[extensions]\n\trefstorage = reftable"); err != nil {
		return folder, err
	}
	if err := copyPlainFiles(dir, "reftable", filepath.Join(s.Dir, "reftable")); err != nil {
		return folder, err
	}
	if folder.loose, err = s.Refs(ctx); err != nil {
		return folder, err
	}
	if folder.head, err = s.Head(ctx); err != nil {
		return folder, err
	}
	if folder.loose["refs/stash"] == "" {
		return folder, nil
	}
	log, err := s.Reflog(ctx, "refs/stash")
	for _, id := range log {
		folder.others = append(folder.others, Tip{stashLabel, id})
	}
	return folder, err
}

// copyPlainFiles copies the files of one folder, and fails at a link or a pipe.
func copyPlainFiles(parent *filetree.Dir, name, target string) error {
	if err := os.Mkdir(target, 0o700); err != nil {
		return err
	}
	return filetree.EachFile(parent, name, func(dir *filetree.Dir, name string) error {
		data, _, err := dir.ReadFile(name, gitrepo.LargestFile)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(target, name), data, 0o600)
	})
}

// readIfThere returns a file's text, which is empty if there is no such file.
func readIfThere(dir *filetree.Dir, path string) (string, error) {
	data, _, err := dir.ReadFile(path, gitrepo.LargestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}

func ObjectsOf(tips []Tip) (ids []string) {
	for _, tip := range tips {
		ids = append(ids, tip.Commit)
	}
	return ids
}
