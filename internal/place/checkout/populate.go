package checkout

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
)

// populate writes the files of Start at tree, and an index of them.
func (w *Worktree) populate(ctx context.Context, parent repo, tree, index string) (notes Notes, err error) {
	if err := os.MkdirAll(tree, 0o777); err != nil || w.Start == "" {
		return nil, err
	}
	if err := parent.fetchMissing(ctx, w.Start); err != nil {
		return nil, err
	}
	g := repo{location{tree, w.Common, w.Common}, parent.settings}.git().WithEnv("GIT_INDEX_FILE=" + index)
	complete, err := checkOut(ctx, g, w.Start)
	if err == nil && !complete {
		notes.add("some Git LFS files are not in the local store and are left as pointers: run git lfs pull in %s", w.Tree)
	}
	return notes, err
}

// checkOut writes a commit's files on every core. Git LFS gets only the local
// store, and checkOut reports whether that had everything.
func checkOut(ctx context.Context, g git.Repo, commit string) (complete bool, err error) {
	return checkOutAs(ctx, g, commit, nil)
}

// checkOutAs leaves an index which says that the files are owner's, if there is
// one. Git reads every file again whose owner is not the one in the index.
func checkOutAs(ctx context.Context, g git.Repo, commit string, owner *userns.Owner) (complete bool, err error) {
	var stderr strings.Builder
	cmd := g.WithConfig(fmt.Sprint("checkout.workers=", runtime.GOMAXPROCS(0)+1), "checkout.thresholdForParallelism=50",
		"core.sparseCheckout=false", "index.sparse=false", "lfs.url=file:///dev/null", "lfs.skipdownloaderrors=true",
	).Command(ctx, "read-tree", "--reset", "-u", commit)
	cmd.Stderr = &stderr
	// Left running, it would refill a folder that the next command has cleared away.
	cmd.SysProcAttr = portable.EndsWithThread()
	if owner != nil {
		portable.AppearAs(cmd.SysProcAttr, owner.UID, owner.GID)
	}
	runtime.LockOSThread() // the signal comes when this thread ends
	defer runtime.UnlockOSThread()
	err = cmd.Run()
	if owner != nil && cmd.Process == nil {
		return checkOutAs(ctx, g, commit, nil) // this machine allows no user namespace
	}
	if err != nil {
		first, _, _ := strings.Cut(stderr.String(), "\n")
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		return false, explainFullDisk(g.Dir, fmt.Errorf("check out %s: %s", g.Dir, cmp.Or(first, err.Error())))
	}
	return !strings.Contains(stderr.String(), "Error downloading object"), nil
}

// explainFullDisk names the usual cause of a failed checkout, which Git hides.
func explainFullDisk(dir string, err error) error {
	var disk unix.Statfs_t
	const nearlyFull = 1 << 20 // Git has given back what it could not finish
	if err != nil && unix.Statfs(dir, &disk) == nil && (disk.Bavail*uint64(disk.Bsize) < nearlyFull || (disk.Files > 0 && disk.Ffree == 0)) {
		return &os.PathError{Op: "write to", Path: dir, Err: unix.ENOSPC}
	}
	return err
}

// fetchMissing gets a commit's files for a partial clone that lacks some, as a
// sparse one does. Only the user's own Git can reach their server. Comparing
// the files makes it fetch them all at once.
func (r repo) fetchMissing(ctx context.Context, commit string) error {
	isPartial := slices.ContainsFunc(r.settings.Values, func(v setting) bool {
		return among(v.Shape(), "remote.*.promisor extensions.partialclone")
	})
	if !isPartial {
		return nil
	}
	listing, err := r.bare().Run(ctx, "rev-list", "--objects", "--no-object-names", "--missing=print", commit+"^{tree}")
	if err != nil || !strings.Contains(listing, "?") {
		return err
	}
	user := git.User(r.Common).WithEnv("GIT_DIR="+r.Common).WithConfig("core.fsmonitor=false", "maintenance.auto=false")
	_, err = user.WithIndex("/nonexistent/index").Run(ctx, "diff-tree", "-r", "--shortstat", git.EmptyTree(commit), commit)
	return err
}

// copyEach copies the given paths of one tree to the same paths in another.
func copyEach(ctx context.Context, source, target string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return filetree.Between(source, target, func(from, to *filetree.Dir) error {
		for _, path := range paths {
			if err := from.At(path, func(from *filetree.Dir, name string) error {
				return to.MakeAt(path, func(to *filetree.Dir, _ string) error {
					return filetree.Copier{}.Entry(ctx, from, name, to, name)
				})
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

// addIncluded copies the untracked files that .worktreeinclude lists.
func (w *Worktree) addIncluded(ctx context.Context, parent repo) error {
	list := filepath.Join(parent.Tree, ".worktreeinclude")
	if !exists(list) {
		return nil
	}
	output, err := parent.git().Output(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+list)
	if err != nil {
		return err
	}
	paths := slices.DeleteFunc(fields(bytes.ReplaceAll(output, []byte("/\x00"), []byte{0})), func(path string) bool {
		return exists(filepath.Join(w.Tree, path)) || exists(filepath.Join(parent.Tree, path, ".git"))
	})
	return copyEach(ctx, parent.Tree, w.Tree, paths)
}
