package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A location is a working tree and its Git directories.
type location struct {
	Tree   string `json:"tree"`
	GitDir string `json:"gitDir"` // this tree's HEAD and index
	Common string `json:"common"` // refs, objects and config
}

// A repo is a location that no box can write, with its settings.
type repo struct {
	location
	settings settings
}

// RepoRoot returns the nearest folder at or above dir that holds a .git entry.
func RepoRoot(dir string) (root string, ok bool) {
	for ; ; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// readPointer follows a file, such as .git or commondir, that names a path.
func readPointer(dir, name, prefix string) (string, error) {
	var data []byte
	err := filetree.Walk(dir, func(d *filetree.Dir) (err error) {
		data, _, err = d.ReadFile(name, 8<<10)
		return err
	})
	if err != nil {
		return "", err
	}
	path, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if !ok || path == "" {
		return "", fmt.Errorf("%s does not name a Git directory", filepath.Join(dir, name))
	}
	return state.RealPath(from(dir, path))
}

// from resolves a path that may be relative to dir.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// locate follows the .git entry of tree.
func locate(tree string) (location, error) {
	l := location{Tree: tree}
	var err error
	if l.GitDir, err = filepath.EvalSymlinks(filepath.Join(tree, ".git")); err != nil {
		return l, err
	}
	if info, _ := os.Stat(l.GitDir); info == nil || !info.IsDir() {
		if l.GitDir, err = readPointer(tree, ".git", "gitdir: "); err != nil {
			return l, err
		}
	}
	if l.Common, err = readPointer(l.GitDir, "commondir", ""); filetree.Absent(err) {
		l.Common = l.GitDir
	} else if err != nil {
		return l, err
	}
	if !exists(filepath.Join(l.GitDir, "HEAD")) || !exists(filepath.Join(l.Common, "objects")) {
		return l, fmt.Errorf("%s is not a Git directory", l.GitDir)
	}
	return l, nil
}

// IsLinkedWorktree reports whether tree was made by git worktree add.
func IsLinkedWorktree(tree string) bool {
	l, err := locate(tree)
	return err == nil && l.GitDir != l.Common && l.registered()
}

// registered reports whether a linked worktree's repository knows it.
func (l location) registered() bool {
	back, _ := readPointer(l.GitDir, "gitdir", "")
	return back == filepath.Join(l.Tree, ".git") && filepath.Dir(l.GitDir) == filepath.Join(l.Common, "worktrees")
}

// belongs reports whether the Git directory is really this tree's. Any
// unpacked archive can hold a .git that points at another of the user's
// repositories; only the user can have made that repository point back.
func (r repo) belongs() bool {
	if r.GitDir != r.Common {
		return r.registered()
	}
	if r.GitDir == filepath.Join(r.Tree, ".git") {
		return true
	}
	tree := r.settings.get("core.worktree")
	resolved, _ := filepath.EvalSymlinks(from(r.GitDir, tree))
	return tree != "" && resolved == r.Tree
}

// checkouts lists the repository's working trees, the main one first. A bare
// repository has no main one, and a submodule's is not known from here.
func (l location) checkouts() []location {
	var all []location
	if l.GitDir == l.Common && l.Tree != l.Common {
		all = append(all, l)
	} else if filepath.Base(l.Common) == ".git" {
		all = append(all, location{filepath.Dir(l.Common), l.Common, l.Common})
	}
	entries, _ := os.ReadDir(filepath.Join(l.Common, "worktrees"))
	for _, entry := range entries {
		gitDir := filepath.Join(l.Common, "worktrees", entry.Name())
		if link, err := readPointer(gitDir, "gitdir", ""); err == nil {
			all = append(all, location{filepath.Dir(link), gitDir, l.Common})
		}
	}
	return all
}

// find opens the repository around dir.
func (s Store) find(ctx context.Context, dir string) (repo, error) {
	tree, ok := RepoRoot(dir)
	if !ok && exists(filepath.Join(dir, "HEAD")) && exists(filepath.Join(dir, "objects")) {
		return repo{}, fmt.Errorf("%s is a bare repository: run this in a clone or a worktree of it", dir)
	} else if !ok {
		return repo{}, fmt.Errorf("%s is not in a Git repository: run git init and commit, or use a copy: source", dir)
	}
	l, err := locate(tree)
	if err != nil {
		return repo{}, fmt.Errorf("the Git repository of %s is gone or damaged: %w", tree, err)
	}
	return s.open(ctx, l)
}

func (s Store) open(ctx context.Context, l location) (repo, error) {
	settings, err := s.settingsOf(ctx, l)
	return repo{l, settings}, err
}

// git prepares git for the repository. A program of the user's that names a
// file of the tree is made to fail, since a box may have rewritten that file.
func (r repo) git() git.Repo {
	values := slices.Clone(r.settings.Values)
	for i, v := range values {
		if git.NamesProgram(v) && r.namesBoxFile(v.Value) {
			values[i].Value = git.FailingProgram
		}
	}
	g := git.Guarded(git.Checkout{Tree: r.Tree, GitDir: r.GitDir, Common: r.Common, Settings: values, StandIns: r.settings.standIns})
	scratch := r.settings.scratch
	if scratch == "" {
		return g
	}
	// New files are later moved only to the usual store, so one of the user's own choice is used at once.
	g = g.WithConfig("lfs.storage=" + cmp.Or(r.settings.get("lfs.storage"), filepath.Join(scratch, "lfs")))
	return g.WithEnv("GIT_OBJECT_DIRECTORY=" + filepath.Join(scratch, "objects"))
}

// namedInTree lists the files of the working tree that a command names.
func (l location) namedInTree(command string) (paths []string) {
	for word := range strings.FieldsSeq(command) {
		// What follows $(git rev-parse --show-toplevel) is a path from the top.
		word = expandHome(strings.Trim(word[strings.LastIndexAny(word, ")}")+1:], `"'`))
		for _, path := range []string{from(l.Tree, word), filepath.Join(l.Tree, word)} {
			if inside := l.inTree(path); inside != "" && exists(path) && !isRealDir(resolve(path)) {
				paths = append(paths, inside)
			}
		}
	}
	return slices.Compact(paths)
}

// namesBoxFile reports whether a command names a file that a box may have
// rewritten: one of this working tree, or of the repository's main one.
func (l location) namesBoxFile(command string) bool {
	main := location{filepath.Dir(l.Common), l.Common, l.Common}
	hasMain := filepath.Base(l.Common) == ".git" && main.Tree != l.Tree
	return len(l.namedInTree(command)) > 0 || (hasMain && len(main.namedInTree(command)) > 0)
}

// bare is git for work on refs and objects, which outlive the working tree.
func (r repo) bare() git.Repo {
	return r.git().WithTree(r.Common)
}

// isAncestor reports whether commit is, or leads up to, tip.
func (r repo) isAncestor(ctx context.Context, commit, tip string) bool {
	leads, _ := r.bare().IsAncestor(ctx, commit, tip)
	return leads
}

// moveRef moves a ref only if it is still at old. Empty means absent.
func (r repo) moveRef(ctx context.Context, name, old, value, reason string) error {
	args := []string{"update-ref", "--no-deref", "--create-reflog", "-m", reason, name, value, old}
	if value == "" {
		args = []string{"update-ref", "--no-deref", "-d", name, old}
	}
	_, err := r.bare().Run(ctx, args...)
	return err
}

// alternates lists the object folders that the repository borrows from.
func (l location) alternates() []string {
	const deepest = 5 // as in Git
	var all []string
	level := []string{filepath.Join(l.Common, "objects")}
	for range deepest {
		start := len(all)
		for _, objects := range level {
			for line := range strings.SplitSeq(readLine(filepath.Join(objects, "info", "alternates")), "\n") {
				if line == "" || line[0] == '#' {
					continue
				}
				if dir, err := filepath.EvalSymlinks(from(objects, line)); err == nil && isObjectStore(dir) {
					all = append(all, dir)
				}
			}
		}
		level = all[start:]
	}
	return all
}

// isObjectStore keeps a path in a Git directory from showing a box just any folder.
func isObjectStore(dir string) bool {
	return filepath.Base(dir) == "objects" && exists(filepath.Join(dir, "..", "HEAD"))
}

var errNoCommit = errors.New("has no commit yet: make one first, or use a copy: source")
