package gitrepo

import (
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
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
)

// OnEveryCore returns the settings with which Git writes many files side by side.
func OnEveryCore() []string {
	return []string{fmt.Sprint("checkout.workers=", runtime.GOMAXPROCS(0)+1), "checkout.thresholdForParallelism=50"}
}

// CheckOut writes a commit's files on every core. Git LFS gets only the local store,
// and CheckOut reports whether that had everything. If there is an owner, the index
// says that the files are theirs: Git reads every file again whose owner differs.
func CheckOut(ctx context.Context, g git.Repo, commit string, owner *userns.Owner) (complete bool, err error) {
	var stderr strings.Builder
	cmd := g.WithConfig(OnEveryCore()...).WithConfig(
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
		return CheckOut(ctx, g, commit, nil) // this machine allows no user namespace
	}
	if err != nil {
		first, _, _ := strings.Cut(stderr.String(), "\n")
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		return false, ExplainFullDisk(g.Dir, fmt.Errorf("check out %s: %s", g.Dir, cmp.Or(first, err.Error())))
	}
	return !strings.Contains(stderr.String(), "Error downloading object"), nil
}

// CheckOutEntries writes files into a new folder, in the form that a checkout gives them. The
// attributes are those of a commit that the user chose, whatever the files themselves say.
func (r Repo) CheckOutEntries(ctx context.Context, commit string, files map[string]git.Entry, dir string) error {
	// Git would obey a .gitattributes among the files, so those go by themselves.
	attributes, others := map[string]git.Entry{}, map[string]git.Entry{}
	for path, entry := range files {
		if filepath.Base(path) == ".gitattributes" {
			attributes[path] = entry
		} else {
			others[path] = entry
		}
	}
	g := r.Git().WithConfig("lfs.url=file:///dev/null", "lfs.skipdownloaderrors=true")
	if r.Settings.Get("lfs.storage") == "" {
		g = g.WithConfig("lfs.storage=" + filepath.Join(r.Common, "lfs"))
	}
	err := g.WithAttributes(ctx, commit, func(g git.Repo) error { return g.WriteEntries(ctx, others, dir) })
	if err != nil || len(attributes) == 0 {
		return ExplainFullDisk(dir, err)
	}
	plain, err := r.Scratch()
	if err != nil {
		return err
	}
	defer plain.Close()
	return plain.WithTree(plain.Dir).WriteEntries(ctx, attributes, dir)
}

// FetchMissing gets a commit's files for a partial clone that lacks some, as a
// sparse one does. Only the user's own Git can reach their server. Comparing
// the files makes it fetch them all at once.
func (r Repo) FetchMissing(ctx context.Context, commit string) error {
	isPartial := slices.ContainsFunc(r.Settings.Values, func(v git.Setting) bool {
		return git.OneOf(v.Shape(), "remote.*.promisor extensions.partialclone")
	})
	if !isPartial {
		return nil
	}
	listing, err := r.Bare().Run(ctx, "rev-list", "--objects", "--no-object-names", "--missing=print", commit+"^{tree}")
	if err != nil || !strings.Contains(listing, "?") {
		return err
	}
	user := git.User(r.Common).WithEnv("GIT_DIR="+r.Common).WithConfig("core.fsmonitor=false", "maintenance.auto=false")
	_, err = user.WithoutIndex().Run(ctx, "diff-tree", "-r", "--shortstat", git.EmptyTree(commit), commit)
	return err
}

// SubmoduleWith opens the checkout of origin's submodule at a path, if that has the commit.
func (s Store) SubmoduleWith(ctx context.Context, origin Repo, path, commit string) (local Repo, found bool) {
	local, err := s.FindOwn(ctx, filepath.Join(origin.Tree, path))
	if err != nil || local.Tree == origin.Tree {
		return Repo{}, false
	}
	_, err = local.Bare().Run(ctx, "cat-file", "-e", commit)
	return local, err == nil
}

// ExplainFullDisk names the usual cause of a failed checkout, which Git hides.
func ExplainFullDisk(dir string, err error) error {
	var disk unix.Statfs_t
	const nearlyFull = 1 << 20 // Git has given back what it could not finish
	if err != nil && unix.Statfs(dir, &disk) == nil && (disk.Bavail*uint64(disk.Bsize) < nearlyFull || (disk.Files > 0 && disk.Ffree == 0)) {
		return &os.PathError{Op: "write to", Path: dir, Err: unix.ENOSPC}
	}
	return err
}
