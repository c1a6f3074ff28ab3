package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/sys/filetree"
)

// This file converts the trash of release 0.1.0, which kept only the files of a
// worktree that differed from its first commit, and the others as a spare tree.
// An entry is converted when it is restored, since that takes its repository.
const (
	keptName    = "kept"    // the files that differed
	missingName = "missing" // the paths of the first commit that were gone, or differed
)

// hasRetiredFiles reports whether the worktree's folder has taken its files, in either form.
func (w *Worktree) hasRetiredFiles() bool {
	return filetree.Exists(w.Path(place.TreeName)) || filetree.Exists(w.Path(missingName))
}

// convertOldEntry gives such an entry its whole tree, and leaves any other alone.
func (w *Worktree) convertOldEntry(ctx context.Context) (notes place.Notes, err error) {
	if !filetree.Exists(w.Path(missingName)) {
		return nil, nil
	}
	tree := w.Path(place.TreeName)
	if !filetree.Exists(tree) {
		if notes, err = w.checkOutUnchanged(ctx, tree); err != nil {
			return nil, fmt.Errorf("%w\nrelease 0.1.0 kept only its changed files, which are in %s", err, w.Path(keptName))
		}
	}
	if filetree.Exists(w.Path(keptName)) {
		if err := filetree.Between(w.Path(keptName), tree, overlay); err != nil {
			return nil, err
		}
	}
	// The list goes last, as it is what marks the entry as an old one.
	for _, leftover := range []string{keptName, "husk", "spare", dircopy.BaselineName, missingName} {
		if err := filetree.Remove(w.Path(leftover)); err != nil {
			return nil, err
		}
	}
	return notes, nil
}

// checkOutUnchanged writes the files that an old entry left to the repository.
func (w *Worktree) checkOutUnchanged(ctx context.Context, tree string) (place.Notes, error) {
	parent, err := w.parent(ctx)
	if err != nil {
		return nil, fmt.Errorf("the repository of %s, %s, is gone: move it back", w.Node, w.Origin)
	}
	missing, err := os.ReadFile(w.Path(missingName))
	if err != nil {
		return nil, err
	}
	pending := w.Path(place.TreeName + ".new")
	if err := filetree.Remove(pending); err != nil {
		return nil, err
	}
	defer filetree.Remove(pending) //nolint:errcheck // the next attempt removes what is left
	files := filepath.Join(pending, place.TreeName)
	notes, err := w.populate(ctx, parent, files, filepath.Join(pending, "index"))
	if err != nil {
		return nil, err
	}
	if err := removeEach(files, git.SplitFields(missing)); err != nil {
		return nil, err
	}
	if err := filetree.SyncFilesystems(files); err != nil {
		return nil, err
	}
	return notes, os.Rename(files, tree)
}

func removeEach(tree string, paths []string) error {
	return filetree.Walk(tree, func(root *filetree.Dir) error {
		for _, path := range paths {
			if err := root.At(path, (*filetree.Dir).Remove); err != nil && !filetree.Absent(err) {
				return err
			}
		}
		return nil
	})
}

// overlay moves everything in from to the same path in to.
func overlay(from, to *filetree.Dir) error {
	return from.Descend(func(source *filetree.Dir, entry filetree.Entry) (bool, error) {
		path := source.Path + entry.Name
		if entry.IsDir && filetree.FingerprintAt(to, path) == filetree.FolderFingerprint {
			return true, nil
		}
		return false, to.At(path, func(target *filetree.Dir, name string) error {
			if err := target.Remove(name); err != nil {
				return err
			}
			return source.Rename(name, target, name)
		})
	})
}
