package land

import (
	"context"
	"errors"
	"strings"

	"paddock/internal/place/dircopy"
	"paddock/internal/place/worktree"
)

// OnlyCommitted leaves a worktree's uncommitted changes out of the review.
func (r *Review) OnlyCommitted(ctx context.Context) (err error) {
	files, isWorktree := r.snapshot.(*worktree.Snapshot)
	if !isWorktree {
		return errors.New("a copy lands as files and not as commits: in place of --committed, give paths after --")
	}
	if err := files.DropUncommitted(ctx); err != nil {
		return err
	}
	r.Set, err = describeChange(ctx, files.Contents(), r.scratch.Dir)
	return err
}

// OnlyPaths keeps the changes at or below some paths, which start from the top of the place.
func (r *Review) OnlyPaths(ctx context.Context, paths []string) (err error) {
	chosen := map[string]bool{}
	for _, path := range paths {
		chosen[path] = true
	}
	isChosen := func(path string) bool {
		for !chosen[path] && strings.Contains(path, "/") {
			path = path[:strings.LastIndex(path, "/")]
		}
		return chosen[path] || chosen["."]
	}
	switch files := r.snapshot.(type) {
	case *worktree.Snapshot:
		err = files.KeepOnly(ctx, isChosen)
	case *dircopy.Snapshot:
		err = files.KeepOnly(ctx, isChosen)
	}
	if err != nil {
		return err
	}
	r.Set, err = describeChange(ctx, r.snapshot.Contents(), r.scratch.Dir)
	return err
}
