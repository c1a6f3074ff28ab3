package gitrepo

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Location is a working tree and its Git directories.
type Location struct {
	Tree   string `json:"tree"`
	GitDir string `json:"gitDir"` // this tree's HEAD and index
	Common string `json:"common"` // refs, objects and config
}

// Resolved is where a recorded location is now. Any folder on the way may have
// been moved since, with a link left behind.
func (l Location) Resolved() Location {
	return Location{state.ResolveParents(l.Tree), state.RealPathOrSame(l.GitDir), state.RealPathOrSame(l.Common)}
}

// Root returns the nearest folder at or above dir that holds a .git entry.
func Root(dir string) (root string, ok bool) {
	for ; ; dir = filepath.Dir(dir) {
		if filetree.Exists(filepath.Join(dir, ".git")) {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
	}
}

// ReadPointer follows a file, such as .git or commondir, that names a path.
func ReadPointer(dir, name, prefix string) (string, error) {
	data, err := filetree.ReadBelow(dir, name, LargestRef)
	if err != nil {
		return "", err
	}
	path, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if !ok || path == "" {
		return "", fmt.Errorf("%s does not name a Git directory", filepath.Join(dir, name))
	}
	return state.RealPath(state.PathFrom(dir, path))
}

// Locate follows the .git entry of tree.
func Locate(tree string) (Location, error) {
	l := Location{Tree: tree}
	var err error
	if l.GitDir, err = filepath.EvalSymlinks(filepath.Join(tree, ".git")); err != nil {
		return l, err
	}
	if info, _ := os.Stat(l.GitDir); info == nil || !info.IsDir() {
		if l.GitDir, err = ReadPointer(tree, ".git", "gitdir: "); err != nil {
			return l, err
		}
	}
	if l.Common, err = ReadPointer(l.GitDir, "commondir", ""); filetree.Absent(err) {
		l.Common = l.GitDir
	} else if err != nil {
		return l, err
	}
	if !filetree.Exists(filepath.Join(l.GitDir, "HEAD")) || !filetree.Exists(filepath.Join(l.Common, "objects")) {
		return l, fmt.Errorf("%s is not a Git directory", l.GitDir)
	}
	return l, nil
}

// IsLinkedWorktree reports whether tree was made by git worktree add.
func IsLinkedWorktree(tree string) bool {
	l, err := Locate(tree)
	return err == nil && l.GitDir != l.Common && l.Registered()
}

// Registered reports whether a linked worktree's repository knows it.
func (l Location) Registered() bool {
	back, _ := ReadPointer(l.GitDir, "gitdir", "")
	return back == filepath.Join(l.Tree, ".git") && filepath.Dir(l.GitDir) == filepath.Join(l.Common, "worktrees")
}

// Checkouts lists the repository's working trees, the main one first. A bare
// repository has no main one, and a submodule's is not known from here.
func (l Location) Checkouts() []Location {
	var all []Location
	if l.GitDir == l.Common && l.Tree != l.Common {
		all = append(all, l)
	} else if filepath.Base(l.Common) == ".git" {
		all = append(all, Location{filepath.Dir(l.Common), l.Common, l.Common})
	}
	entries, _ := os.ReadDir(filepath.Join(l.Common, "worktrees"))
	for _, entry := range entries {
		gitDir := filepath.Join(l.Common, "worktrees", entry.Name())
		if link, err := ReadPointer(gitDir, "gitdir", ""); err == nil {
			all = append(all, Location{filepath.Dir(link), gitDir, l.Common})
		}
	}
	return all
}

// NamedInTree lists the files of the working tree that a command names.
func (l Location) NamedInTree(command string) (paths []string) {
	for word := range strings.FieldsSeq(command) {
		// What follows $(git rev-parse --show-toplevel) is a path from the top.
		word = ExpandHome(strings.Trim(word[strings.LastIndexAny(word, ")}")+1:], `"'`))
		for _, path := range []string{state.PathFrom(l.Tree, word), filepath.Join(l.Tree, word)} {
			// Most words name no file, and that is much quicker to tell than where they would lie.
			if !filetree.Exists(path) {
				continue
			}
			if inside := l.InTree(path); inside != "" && !filetree.IsRealDir(state.RealPathOrSame(path)) {
				paths = append(paths, inside)
			}
		}
	}
	return slices.Compact(paths)
}

// namesBoxFile reports whether a command names a file that a box may have
// rewritten: one of this working tree, or of the repository's main one.
func (l Location) namesBoxFile(command string) bool {
	main := Location{filepath.Dir(l.Common), l.Common, l.Common}
	hasMain := filepath.Base(l.Common) == ".git" && main.Tree != l.Tree
	return len(l.NamedInTree(command)) > 0 || (hasMain && len(main.NamedInTree(command)) > 0)
}

// Alternates lists the object folders that the repository borrows from.
func (l Location) Alternates() []string {
	const deepest = 5 // as in Git
	var all []string
	level := []string{filepath.Join(l.Common, "objects")}
	for range deepest {
		start := len(all)
		for _, objects := range level {
			for line := range strings.SplitSeq(filetree.ReadText(filepath.Join(objects, "info", "alternates")), "\n") {
				if line == "" || line[0] == '#' {
					continue
				}
				if dir, err := filepath.EvalSymlinks(state.PathFrom(objects, line)); err == nil && IsObjectStore(dir) {
					all = append(all, dir)
				}
			}
		}
		level = all[start:]
	}
	return all
}

// IsObjectStore reports whether a folder is the objects of some repository. Without
// this check, a path in a Git directory could show a box any folder at all.
func IsObjectStore(dir string) bool {
	return filepath.Base(dir) == "objects" && filetree.Exists(filepath.Join(dir, "..", "HEAD"))
}

// LocateAround finds the repository whose working tree holds dir, and runs no Git.
func LocateAround(dir string) (l Location, found bool) {
	tree, found := Root(dir)
	if !found {
		return l, false
	}
	l, err := Locate(tree)
	return l, err == nil
}

// InTree returns the path of a file from the working tree's root, if it lies
// there and not in a .git. A home directory under Git does not count.
func (l Location) InTree(file string) string {
	file, _ = state.RealPath(file)
	path, inside := strings.CutPrefix(file, l.Tree+"/")
	if !inside || UnderGit(path) || l.Tree == l.Common || l.Tree == os.Getenv("HOME") {
		return ""
	}
	return path
}
