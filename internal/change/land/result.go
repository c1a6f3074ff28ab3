package land

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
)

// A Result is the files that a landing would leave. It is valid as long as its review.
type Result struct {
	// ID differs for any two results whose files do. For a worktree it is a Git tree.
	ID string
	// Repo reads that tree, and Base is the tip of the branch that the work lands on.
	Repo gitrepo.Repo
	Base string
	// Copy is set in their place for a copy.
	Copy *dircopy.Snapshot
}

// Unresolved lists the files of a merge that was begun in a worktree, and that still conflict.
func (r *Review) Unresolved() []string {
	if files, isWorktree := r.snapshot.(*worktree.Snapshot); isWorktree {
		return files.Files.Conflicted
	}
	return nil
}

// CheckHasResult fails for work that cannot be merged with its base.
func (r *Review) CheckHasResult() error {
	if err := r.CheckMerges(); !errors.Is(err, ErrNothingToLand) {
		return err
	}
	return nil
}

// Result needs work that can be merged.
func (r *Review) Result() (result Result, err error) {
	if files, isCopy := r.snapshot.(*dircopy.Snapshot); isCopy {
		result.Copy = files
		result.ID, err = files.ResultID()
		return result, err
	}
	return Result{ID: r.Tree, Repo: r.objects, Base: r.snapshot.Contents().Base}, nil
}

// Commit puts a worktree's result on top of its base. The same result always gives the same commit.
func (r Result) Commit(ctx context.Context) (string, error) {
	return r.Repo.Bare().TrialCommit(ctx, r.ID, r.Base)
}

// BaseFile returns the first of some files that the work's destination has, as it is without
// the work. The paths start from its top. If it has none of them, the name is empty.
func (r *Review) BaseFile(ctx context.Context, paths []string) (name string, text []byte, err error) {
	c := r.snapshot.Contents()
	if c.Head != "" {
		return fileAt(ctx, *c.Origin, c.Base, paths)
	}
	return fileIn(c.Onto, paths)
}

// BaseFileOf is BaseFile without a review.
func BaseFileOf(ctx context.Context, p place.Derived, paths []string) (name string, text []byte, err error) {
	w, isWorktree := p.(*worktree.Worktree)
	if !isWorktree {
		return fileIn(p.Info().Origin, paths)
	}
	parent, base, err := w.BaseNow(ctx)
	if err != nil {
		return "", nil, err
	}
	return fileAt(ctx, parent, base, paths)
}

func fileIn(folder string, paths []string) (name string, text []byte, err error) {
	for _, name := range paths {
		if text, err := os.ReadFile(filepath.Join(folder, name)); !errors.Is(err, fs.ErrNotExist) {
			return name, text, err
		}
	}
	return "", nil, nil
}

func fileAt(ctx context.Context, r gitrepo.Repo, commit string, paths []string) (name string, text []byte, err error) {
	var request bytes.Buffer
	for _, name := range paths {
		fmt.Fprintf(&request, "%s:%s\n", commit, path.Clean(name))
	}
	answers, err := r.Bare().Output(ctx, &request, "cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks")
	if err != nil {
		return "", nil, err
	}
	for _, name := range paths {
		var header []byte
		header, answers, _ = bytes.Cut(answers, []byte("\n"))
		if bytes.HasSuffix(header, []byte(" missing")) {
			continue
		}
		var size int
		if _, err := fmt.Sscanf(string(header), "blob %d", &size); err != nil || size > len(answers) {
			return "", nil, fmt.Errorf("%s is neither a file nor a link to one in the repository", name)
		}
		return name, answers[:size], nil
	}
	return "", nil, nil
}
