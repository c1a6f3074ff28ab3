package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// A submodule of a worktree is a clone that borrows the objects of the origin's
// own, and lives and dies inside the worktree's Git directory.
type submodule struct {
	Path  string `json:"path"`
	Start string `json:"start"`
}

func (w *Worktree) submoduleAt(path string) location {
	gitDir := filepath.Join(w.GitDir, "modules", keyOf(path))
	return location{filepath.Join(w.Tree, path), gitDir, gitDir}
}

// addSubmodules checks out those submodules of own that the origin has too.
func (w *Worktree) addSubmodules(ctx context.Context, own, origin repo, notes *Notes) error {
	file, err := own.index(ctx)
	if err != nil {
		return err
	}
	for _, entry := range file.entries {
		if entry.mode() != gitlinkMode {
			continue
		}
		path, _ := filepath.Rel(w.Tree, filepath.Join(own.Tree, string(entry.path)))
		local, err := w.store.shareable(ctx, filepath.Join(origin.Tree, string(entry.path)))
		if err == nil && local.Tree != origin.Tree {
			_, err = local.bare().Run(ctx, "cat-file", "-e", entry.id())
		}
		if err != nil || local.Tree == origin.Tree {
			notes.add("the submodule %s is left empty, as its commit is not on this machine: run git submodule update --init --recursive in %s first", path, w.Origin)
			continue
		}
		clone := repo{w.submoduleAt(path), local.settings}
		if err := clone.borrow(ctx, local, entry.id()); err != nil {
			return err
		}
		w.Submodules = append(w.Submodules, submodule{path, entry.id()})
		if err := w.addSubmodules(ctx, clone, local, notes); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r repo) borrow(ctx context.Context, local repo, commit string) error {
	err := os.MkdirAll(filepath.Dir(r.GitDir), 0o777)
	if err == nil {
		_, err = git.Plain(r.Tree).Run(ctx,
			"clone", "--quiet", "--shared", "--no-checkout", "--template=", "--separate-git-dir="+r.GitDir, "--", local.Common, ".")
	}
	if address := local.settings.get("remote.origin.url"); err == nil && address != "" {
		_, err = git.Plain("/").Run(ctx, "config", "--file", filepath.Join(r.GitDir, "config"), "--", "remote.origin.url", address)
	}
	if err == nil {
		_, err = r.bare().Run(ctx, "update-ref", "--no-deref", "HEAD", commit)
	}
	if err == nil {
		_, err = checkOut(ctx, r.git(), commit)
	}
	return errors.Join(err, r.claimTree(ctx))
}

// claimTree makes a submodule's tree and Git directory name each other.
func (l location) claimTree(ctx context.Context) error {
	_, err := git.Plain("/").Run(ctx, "config", "--file", filepath.Join(l.GitDir, "config"), "core.worktree", l.Tree)
	return errors.Join(err, connect(l))
}

// copySubmodules gives a fork its own clones. It has their files already.
func (w *Worktree) copySubmodules(ctx context.Context, original *Worktree) error {
	for _, sub := range original.present() {
		clone := w.submoduleAt(sub.Path)
		if err := (filetree.Copier{}).Tree(ctx, original.submoduleAt(sub.Path).GitDir, clone.GitDir); err != nil {
			return err
		}
		if err := clone.claimTree(ctx); err != nil {
			return err
		}
		w.Submodules = append(w.Submodules, sub)
	}
	return nil
}

// present lists the submodules that still have their files.
func (w *Worktree) present() []submodule {
	return slices.DeleteFunc(slices.Clone(w.Submodules), func(sub submodule) bool {
		tree := w.submoduleAt(sub.Path).Tree
		resolved, _ := filepath.EvalSymlinks(tree)
		return resolved != tree || !exists(filepath.Join(tree, ".git"))
	})
}

// landSubmodules gives the origin's submodules the commits made in ours, each
// on a branch named like the worktree's.
func (w *Worktree) landSubmodules(ctx context.Context) (notes Notes, err error) {
	for _, sub := range w.present() {
		clone, err := w.store.open(ctx, w.submoduleAt(sub.Path))
		if err != nil {
			return nil, err
		}
		if tip, _ := clone.tip(ctx); tip == sub.Start {
			continue
		}
		local, err := w.store.shareable(ctx, filepath.Join(w.Origin, sub.Path))
		if err == nil && local.Tree != filepath.Join(w.Origin, sub.Path) {
			err = errors.New("the submodule " + sub.Path + " has new commits but is not checked out in " + w.Origin + ": run git submodule update --init there")
		}
		if err == nil {
			_, err = local.bare().Run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", clone.GitDir, "+HEAD:"+w.ref())
		}
		if err != nil {
			return nil, err
		}
		notes.add("the new commits of the submodule %s are on its branch %s: git submodule update checks them out", sub.Path, w.Branch)
	}
	return notes, nil
}
