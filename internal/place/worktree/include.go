package worktree

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filetree"
)

// addIncluded copies the untracked files that .worktreeinclude lists. They take the
// place of warm files, if there are any, but never of tracked ones.
func addIncluded(ctx context.Context, own, parent gitrepo.Repo, warm *warmtree.Files) error {
	list := filepath.Join(parent.Tree, ".worktreeinclude")
	if !filetree.Exists(list) {
		return nil
	}
	output, err := parent.Git().Output(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+list)
	if err != nil {
		return err
	}
	paths := slices.DeleteFunc(git.SplitFields(bytes.ReplaceAll(output, []byte("/\x00"), []byte{0})), func(path string) bool {
		return filetree.Exists(filepath.Join(parent.Tree, path, ".git"))
	})
	var replaced []string
	if warm != nil {
		if replaced, err = clearWarmFiles(ctx, own, paths); err != nil {
			return err
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return filetree.Exists(filepath.Join(own.Tree, path)) })
	if err := filetree.CopyPaths(ctx, parent.Tree, own.Tree, paths); err != nil {
		return err
	}
	// What setup built from its own version of such a file is out of date.
	return filetree.Walk(own.Tree, func(root *filetree.Dir) error {
		for _, path := range replaced {
			_ = root.SetModified(path, unix.NsecToTimespec(time.Now().UnixNano()))
		}
		return nil
	})
}

// clearWarmFiles deletes the untracked files and links that stand at or above the
// paths, in a new worktree, and returns those.
func clearWarmFiles(ctx context.Context, own gitrepo.Repo, paths []string) (cleared []string, err error) {
	index, err := own.Index(ctx)
	if err != nil {
		return nil, err
	}
	isTracked := func(path string) bool {
		for ; path != "."; path = filepath.Dir(path) { // a submodule answers for all that is in it
			if _, found := index.Find(path); found {
				return true
			}
		}
		return false
	}
	err = filetree.Walk(own.Tree, func(root *filetree.Dir) error {
		for _, path := range paths {
			for path != "." && filetree.StatAt(root, path).Mode == 0 {
				path = filepath.Dir(path)
			}
			if stat := filetree.StatAt(root, path); filetree.IsDir(&stat) || isTracked(path) {
				continue
			}
			if err := root.At(path, (*filetree.Dir).Unlink); err != nil {
				return err
			}
			cleared = append(cleared, path)
		}
		return nil
	})
	return cleared, err
}
