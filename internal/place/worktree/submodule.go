package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

func (w *Worktree) submoduleAt(path string) gitrepo.Location {
	gitDir := filepath.Join(w.GitDir, "modules", state.ShortHash(path))
	return gitrepo.Location{Tree: filepath.Join(w.Tree, path), GitDir: gitDir, Common: gitDir}
}

// addSubmodules checks out those submodules of own that the origin has too.
func (w *Worktree) addSubmodules(ctx context.Context, own, origin gitrepo.Repo, notes *place.Notes) error {
	file, err := own.Index(ctx)
	if err != nil {
		return err
	}
	for _, entry := range file.Entries {
		if entry.Mode() != git.Submodule {
			continue
		}
		path, _ := filepath.Rel(w.Tree, filepath.Join(own.Tree, string(entry.Path)))
		local, found := w.Store.SubmoduleWith(ctx, origin, string(entry.Path), entry.ID())
		if !found {
			notes.Add("the submodule %s is left empty, as its commit is not on this machine: run git submodule update --init --recursive in %s first", path, w.Origin)
			continue
		}
		clone := gitrepo.Repo{Location: w.submoduleAt(path), Settings: local.Settings}
		if err := borrow(ctx, clone, local, entry.ID()); err != nil {
			return err
		}
		w.Submodules = append(w.Submodules, record.Submodule{Path: path, Start: entry.ID()})
		if err := w.addSubmodules(ctx, clone, local, notes); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func borrow(ctx context.Context, r, local gitrepo.Repo, commit string) error {
	err := os.MkdirAll(filepath.Dir(r.GitDir), 0o777)
	if err == nil {
		_, err = git.Plain(r.Tree).Run(ctx,
			"clone", "--quiet", "--shared", "--no-checkout", "--template=", "--separate-git-dir="+r.GitDir, "--", local.Common, ".")
	}
	if address := local.Settings.Get("remote.origin.url"); err == nil && address != "" {
		_, err = git.Plain("/").Run(ctx, "config", "--file", filepath.Join(r.GitDir, "config"), "--", "remote.origin.url", address)
	}
	if err == nil {
		_, err = r.Bare().Run(ctx, "update-ref", "--no-deref", "HEAD", commit)
	}
	if err == nil {
		_, err = gitrepo.CheckOut(ctx, r.Git(), commit, nil)
	}
	if err != nil {
		return err
	}
	return connectTree(ctx, r.Location)
}

// connectTree makes a submodule's tree and Git directory name each other.
func connectTree(ctx context.Context, l gitrepo.Location) error {
	_, err := git.Plain("/").Run(ctx, "config", "--file", filepath.Join(l.GitDir, "config"), "core.worktree", l.Tree)
	if err != nil {
		return err
	}
	return gitrepo.Connect(l)
}

// copySubmodules gives a fork its own clones. It has their files already.
func (w *Worktree) copySubmodules(ctx context.Context, original *Worktree) error {
	for _, sub := range original.present() {
		clone := w.submoduleAt(sub.Path)
		if err := (filetree.Copier{}).Tree(ctx, original.submoduleAt(sub.Path).GitDir, clone.GitDir); err != nil {
			return err
		}
		if err := connectTree(ctx, clone); err != nil {
			return err
		}
		w.Submodules = append(w.Submodules, sub)
	}
	return nil
}

// present lists the submodules that still have their files.
func (w *Worktree) present() []record.Submodule {
	return slices.DeleteFunc(slices.Clone(w.Submodules), func(sub record.Submodule) bool {
		tree := w.submoduleAt(sub.Path).Tree
		resolved, _ := filepath.EvalSymlinks(tree)
		return resolved != tree || !filetree.Exists(filepath.Join(tree, ".git"))
	})
}

// LandSubmodules gives the origin's submodules the commits made in ours, each
// on a branch named like the worktree's.
func (w *Worktree) LandSubmodules(ctx context.Context) (notes place.Notes, err error) {
	for _, sub := range w.present() {
		clone, err := w.Store.Open(ctx, w.submoduleAt(sub.Path))
		if err != nil {
			return nil, err
		}
		if tip, _ := clone.Tip(ctx); tip == sub.Start {
			continue
		}
		local, err := w.Store.FindOwn(ctx, filepath.Join(w.Origin, sub.Path))
		if err == nil && local.Tree != filepath.Join(w.Origin, sub.Path) {
			err = errors.New("the submodule " + sub.Path + " has new commits but is not checked out in " + w.Origin + ": run git submodule update --init there")
		}
		if err == nil {
			_, err = local.Bare().Run(ctx, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", clone.GitDir, "+HEAD:"+w.Ref())
		}
		if err != nil {
			return nil, err
		}
		notes.Add("the new commits of the submodule %s are on its branch %s: git submodule update checks them out", sub.Path, w.Branch)
	}
	return notes, nil
}
