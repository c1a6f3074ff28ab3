// Package gitrepo reads and changes a user's repository, whose working tree a box
// may be writing. Git runs there with the profile [git.Guarded]. Refs and the
// index are read directly where that spares a boot from starting Git.
package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// LargestFile bounds what is read whole from a Git directory.
const LargestFile = 1 << 30

// A Store is the state folder, ~/.dabs.
type Store struct {
	Dir string
	// IsUnwatched says that nobody hears this process's notes, so those that are told only once must stay untold.
	IsUnwatched bool `json:"-"`
}

// CacheDir holds the caches, and scratch repositories that need the state's filesystem.
func (s Store) CacheDir() string { return filepath.Join(s.Dir, "cache", "git") }

// CachePath names a file about path that can always be made again.
func (s Store) CachePath(path, kind string) string {
	return filepath.Join(s.CacheDir(), state.ShortHash(path)+"."+kind)
}

// A Repo is a location that no box can write, with its settings.
type Repo struct {
	Location
	Settings Settings
}

// At returns another working tree of the same repository.
func (r Repo) At(l Location) Repo { return Repo{l, r.Settings} }

// belongs reports whether the Git directory is really this tree's. Any
// unpacked archive can hold a .git that points at another of the user's
// repositories; only the user can have made that repository point back.
func (r Repo) belongs() bool {
	if r.GitDir != r.Common {
		return r.Registered()
	}
	if r.GitDir == filepath.Join(r.Tree, ".git") {
		return true
	}
	tree := r.Settings.Get("core.worktree")
	resolved, _ := filepath.EvalSymlinks(state.PathFrom(r.GitDir, tree))
	return tree != "" && resolved == r.Tree
}

// Find opens the repository around dir.
func (s Store) Find(ctx context.Context, dir string) (Repo, error) {
	tree, ok := Root(dir)
	if !ok && filetree.Exists(filepath.Join(dir, "HEAD")) && filetree.Exists(filepath.Join(dir, "objects")) {
		return Repo{}, fmt.Errorf("%s is a bare repository: run this in a clone or a worktree of it", dir)
	} else if !ok {
		return Repo{}, fmt.Errorf("%s is not in a Git repository: run git init and commit, or use a copy: source", dir)
	}
	l, err := Locate(tree)
	if err != nil {
		return Repo{}, fmt.Errorf("the Git repository of %s is gone or damaged: %w", tree, err)
	}
	return s.Open(ctx, l)
}

// Open reads the settings of a repository. It refuses one that a box can write.
func (s Store) Open(ctx context.Context, l Location) (Repo, error) {
	settings, err := s.settingsOf(ctx, l)
	return Repo{l, settings}, err
}

// Git prepares git for the repository. A program of the user's that names a
// file of the tree is made to fail, since a box may have rewritten that file.
func (r Repo) Git() git.Repo {
	values := slices.Clone(r.Settings.Values)
	for i, v := range values {
		if git.NamesProgram(v) && r.namesBoxFile(v.Value) {
			values[i].Value = git.FailingProgram
		}
	}
	g := git.Guarded(git.Checkout{Tree: r.Tree, GitDir: r.GitDir, Common: r.Common, Settings: values, CommonDirs: r.Settings.commonDirs})
	scratch := r.Settings.Scratch
	if scratch == "" {
		return g
	}
	// New files are later moved only to the usual store, so one of the user's own choice is used at once.
	g = g.WithConfig("lfs.storage=" + cmp.Or(r.Settings.Get("lfs.storage"), filepath.Join(scratch, "lfs")))
	return withObjects(g, filepath.Join(scratch, "objects"))
}

// GitAt is Git for a checkout that the repository does not know of.
func (r Repo) GitAt(tree, index string) git.Repo {
	return r.At(Location{Tree: tree, GitDir: r.Common, Common: r.Common}).Git().WithIndex(index)
}

// Bare is Git for work on refs and objects, and works even if the working tree is gone.
func (r Repo) Bare() git.Repo {
	return r.Git().WithTree(r.Common)
}

// IsAncestor reports whether commit is, or leads up to, tip.
func (r Repo) IsAncestor(ctx context.Context, commit, tip string) bool {
	leads, _ := r.Bare().IsAncestor(ctx, commit, tip)
	return leads
}

// MoveRef moves a ref only if it is still at old. Empty means absent.
func (r Repo) MoveRef(ctx context.Context, name, old, value, reason string) error {
	args := []string{"update-ref", "--no-deref", "--create-reflog", "-m", reason, name, value, old}
	if value == "" {
		args = []string{"update-ref", "--no-deref", "-d", name, old}
	}
	_, err := r.Bare().Run(ctx, args...)
	return err
}

// UnderGit reports whether a path is, or lies in, a .git in any spelling.
func UnderGit(path string) bool { return strings.Contains(strings.ToLower("/"+path+"/"), "/.git/") }

// FindOwn is Find for a repository that a box may be shown. It refuses one whose
// Git directory belongs to another working tree.
func (s Store) FindOwn(ctx context.Context, tree string) (Repo, error) {
	r, err := s.Find(ctx, tree)
	if err == nil && !r.belongs() {
		err = fmt.Errorf("its .git leads to %s, which does not name it as its working tree", r.GitDir)
	} else if err == nil && !utf8.ValidString(r.Tree+r.GitDir) {
		err = errors.New("its path is not UTF-8")
	}
	return r, err
}

// AsideSuffix ends the name of a file that was renamed so that Git does not run or follow it.
const AsideSuffix = ".from-box"

// BoxGitName is what a private Git directory is called in its folder.
const BoxGitName = "dot-git"

// Connect points a tree at its Git directory. The file is left alone if it is
// right, since replacing it would uncover it in a running box.
func Connect(l Location) error {
	if now, _ := ReadPointer(l.Tree, ".git", "gitdir: "); now == l.GitDir {
		return nil
	}
	return filetree.Walk(l.Tree, func(tree *filetree.Dir) error {
		if tree.Unlink(".git") != nil {
			_ = tree.Rename(".git", tree, ".git"+AsideSuffix)
		}
		return tree.WriteFile(".git", []byte("gitdir: "+l.GitDir+"\n"))
	})
}
