package checkout

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// wholeStatus is askStatus with the changes that git status would pass over.
func (r repo) wholeStatus(ctx context.Context) (status, error) {
	file, err := r.exactIndex(ctx)
	if err != nil {
		return status{}, err
	}
	return revealingStatus(ctx, r.git(), r.Tree, file)
}

// wholeStatus is the same for a Git directory whose index lies at a given path.
func wholeStatus(ctx context.Context, g git.Repo, tree, indexPath string, hashSize int) (status, error) {
	file, err := readIndex(indexPath, hashSize)
	if err != nil {
		// Git reads a split or sparse index, and says what is wrong with a damaged one.
		return runStatus(ctx, g)
	}
	return revealingStatus(ctx, g, tree, file)
}

// revealingStatus also reports the files that the index tells Git not to look
// at, and those in the folder of a submodule that is not checked out.
func revealingStatus(ctx context.Context, g git.Repo, tree string, file indexFile) (status, error) {
	var stray []string
	err := filetree.Walk(tree, func(root *filetree.Dir) error {
		for i, e := range file.entries {
			if e.flags&assumeUnchanged != 0 || (e.extended&skipWorktree != 0 && has(root, string(e.path))) {
				file.entries[i].flags &^= assumeUnchanged
				file.entries[i].extended &^= skipWorktree
			}
			if e.mode() == gitlinkMode && holdsFilesOnly(root, string(e.path)) {
				stray = append(stray, "?? "+string(e.path)+"/")
			}
		}
		return nil
	})
	if err != nil {
		return status{}, err
	}
	var current status
	err = withIndex(g, file, func(g git.Repo) (err error) {
		current, err = runStatus(ctx, g)
		return err
	})
	current.Files = append(current.Files, stray...)
	current.Untracked = current.Untracked || len(stray) > 0
	return current, err
}

// holdsFilesOnly reports whether a folder has entries, and no .git among them.
func holdsFilesOnly(root *filetree.Dir, path string) bool {
	dir, err := root.Sub(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	entries, _ := dir.Read()
	return len(entries) > 0 && !has(dir, ".git")
}

// copyIndex takes the index of a Git directory, with the files that a split one needs.
func (s standIn) copyIndex(gitDir *filetree.Dir) error {
	entries, err := gitDir.Read()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name != "index" && !strings.HasPrefix(entry.Name, "sharedindex.") {
			continue
		}
		data, stat, err := gitDir.ReadFile(entry.Name, largestFile)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := writeIndex(filepath.Join(s.dir, entry.Name), data, stat.Mtim); err != nil {
			return err
		}
	}
	return nil
}
