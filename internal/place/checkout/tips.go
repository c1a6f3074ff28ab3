package checkout

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"
)

// A sideTip is a name under which a Git directory holds an object.
type sideTip struct{ label, commit string }

// The labels of tips that are not refs.
const (
	stashLabel    = "stash"
	detachedLabel = "detached"
	rebaseLabel   = "a rebase"
	mergeLabel    = "a merge"
)

func labelOf(ref string) string { return strings.TrimPrefix(short(ref), "refs/") }

func describe(label string) string {
	switch label {
	case stashLabel:
		return label
	case detachedLabel:
		return "detached HEAD"
	}
	return "work on " + label
}

// A refFolder is what one Git directory names: a repository's own, or that of
// one of its linked worktrees.
type refFolder struct {
	// loose has every namespace, and no symbolic ref. It overrides packed, which
	// stays text since it may be long and of no interest.
	loose  refs
	packed string
	head   string
	// others are the stashes, and what a rebase or merge has put aside.
	others []sideTip
	// damaged names the files that should hold an object or a ref, and do not.
	damaged []string
}

func (f refFolder) refs() refs {
	all := refs{}
	for line := range strings.SplitSeq(f.packed, "\n") {
		if id, ref, _ := strings.Cut(line, " "); isObjectID(id) {
			all[ref] = id
		}
	}
	maps.Copy(all, f.loose)
	return all
}

func (f refFolder) tips() []sideTip {
	var all []sideTip
	named := f.refs()
	for _, name := range slices.Sorted(maps.Keys(named)) {
		all = append(all, sideTip{labelOf(name), named[name]})
	}
	if isObjectID(f.head) {
		all = append(all, sideTip{detachedLabel, f.head})
	}
	return union(all, f.others)
}

// readRefFolder reads a Git directory as data. Only Git can read a reftable, and
// only beside the objects, for which it calls objects.
func readRefFolder(ctx context.Context, dir *filetree.Dir, objects func() (standIn, error)) (refFolder, error) {
	var folder refFolder
	var err error
	if has(dir, "reftable") {
		folder, err = readReftable(ctx, dir, objects)
	} else {
		folder, err = readRefFiles(dir)
	}
	if err != nil {
		return folder, err
	}
	for _, aside := range []struct{ label, file string }{
		{stashLabel, "rebase-merge/autostash"}, {stashLabel, "rebase-apply/autostash"}, {stashLabel, "MERGE_AUTOSTASH"},
		{rebaseLabel, "rebase-merge/orig-head"}, {rebaseLabel, "rebase-apply/orig-head"}, {mergeLabel, "MERGE_HEAD"},
	} {
		text, err := readIfThere(dir, aside.file)
		if err != nil {
			return folder, err
		}
		for _, id := range objectIDsIn(text) {
			folder.others = append(folder.others, sideTip{aside.label, id})
		}
	}
	return folder, nil
}

func readRefFiles(dir *filetree.Dir) (refFolder, error) {
	folder := refFolder{loose: refs{}}
	// Loose ones first: packing writes the packed file before it deletes them.
	err := eachLoose(dir, "refs", func(parent *filetree.Dir, name string) error {
		if strings.HasSuffix(name, ".lock") || strings.HasPrefix(name, ".") {
			return nil
		}
		value, err := readIfThere(parent, name)
		ref := strings.TrimPrefix(parent.Path, dir.Path) + name
		switch {
		case isObjectID(value):
			folder.loose[ref] = value
		case err == nil && !strings.HasPrefix(value, symbolic) && has(parent, name):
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
	if !isObjectID(folder.head) && !strings.HasPrefix(folder.head, symbolic) {
		folder.damaged = append(folder.damaged, "HEAD")
	}
	log, err := readIfThere(dir, "logs/refs/stash")
	var stashes []string
	for line := range strings.Lines(log) {
		if words := strings.Fields(line); len(words) > 1 && isObjectID(words[1]) {
			stashes = append(stashes, words[1])
		}
	}
	folder.addStashes(stashes)
	return folder, err
}

// addStashes takes the entries of the stash's reflog. Its ref has only the newest.
func (f *refFolder) addStashes(logged []string) {
	for _, id := range logged {
		f.others = append(f.others, sideTip{stashLabel, id})
	}
}

func readReftable(ctx context.Context, dir *filetree.Dir, objects func() (standIn, error)) (refFolder, error) {
	var folder refFolder
	lender, err := objects()
	if err != nil {
		return folder, err
	}
	s, err := newStandIn(lender.dir, lender.hashSize)
	if err != nil {
		return folder, err
	}
	defer s.close()
	if err := errors.Join(s.borrow(lender.dir), s.add("config", "[extensions]\n\trefstorage = reftable")); err != nil {
		return folder, err
	}
	if err := copyPlainFiles(dir, "reftable", filepath.Join(s.dir, "reftable")); err != nil {
		return folder, err
	}
	if folder.loose, err = s.Refs(ctx); err != nil {
		return folder, err
	}
	if branch, err := s.Run(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil {
		folder.head = symbolic + branch
	} else if folder.head, err = s.Run(ctx, "rev-parse", "--verify", "HEAD"); err != nil {
		return folder, err
	}
	if folder.loose["refs/stash"] == "" {
		return folder, nil
	}
	log, err := s.Run(ctx, "rev-list", "--walk-reflogs", "refs/stash", "--")
	folder.addStashes(strings.Fields(log))
	return folder, err
}

// copyPlainFiles copies the files of one folder, and fails at a link or a pipe.
func copyPlainFiles(parent *filetree.Dir, name, target string) error {
	if err := os.Mkdir(target, 0o700); err != nil {
		return err
	}
	return eachLoose(parent, name, func(dir *filetree.Dir, name string) error {
		data, _, err := dir.ReadFile(name, largestFile)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(target, name), data, 0o600)
	})
}

func has(dir *filetree.Dir, name string) bool {
	_, err := dir.Stat(name)
	return err == nil
}

// readIfThere returns a file's text, which is empty if there is no such file.
func readIfThere(dir *filetree.Dir, path string) (string, error) {
	data, _, err := dir.ReadFile(path, largestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}

// subfolders lists the folders in one that may be missing.
func subfolders(parent *filetree.Dir, path string) ([]string, error) {
	dir, err := parent.Sub(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.Read()
	var paths []string
	for _, entry := range entries {
		if entry.IsDir {
			paths = append(paths, filepath.Join(path, entry.Name))
		}
	}
	slices.Sort(paths)
	return paths, err
}
