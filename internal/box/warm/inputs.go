package warm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
)

// A File is one that a commit tracks. A submodule is one too, with its commit as the ID.
type File struct{ Path, ID string }

// ListFiles returns all the files of a commit or a tree.
func ListFiles(ctx context.Context, repo git.Repo, commit string) ([]File, error) {
	records, err := repo.Fields(ctx, nil, "ls-tree", "-r", "-z", "--full-tree", commit)
	files := make([]File, len(records))
	for i, record := range records {
		head, name, _ := strings.Cut(record, "\t")
		files[i] = File{Path: name, ID: head[strings.LastIndexByte(head, ' ')+1:]}
	}
	return files, err
}

// FilesNamedBy returns patterns for the words of a command that may be files of the
// tree, such as its script. The command runs in the folder dir of the tree.
func FilesNamedBy(argv []string, dir string) []string {
	var patterns []string
	isBreak := func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>()'\"=", r) }
	for _, word := range strings.FieldsFunc(strings.Join(argv, " "), isBreak) {
		if name := path.Join(dir, word); !path.IsAbs(word) && filepath.IsLocal(name) {
			patterns = append(patterns, onlyFile+name)
		}
	}
	return patterns
}

// Below returns the patterns for the whole tree that stand for those written in its folder dir.
func Below(dir string, patterns []string) []string {
	if dir == "" {
		return patterns
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
	var moved []string
	for _, pattern := range patterns {
		if pattern != "." && !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "**/" + pattern
		}
		moved = append(moved, path.Join("/", literal, pattern))
	}
	return moved
}

// onlyFile starts a pattern that is the path of one file, and matches nothing in a folder of that name.
const onlyFile = "//"

// CheckPattern refuses what cannot be an input. A pattern with no slash matches a name in
// any folder, and any other a path from the top of the tree, in which ** stands for any
// folders. One that matches a folder matches all that is in it.
func CheckPattern(pattern string) error {
	trimmed := strings.TrimSuffix(strings.TrimPrefix(pattern, "/"), "/")
	if _, err := path.Match(trimmed, ""); err != nil || strings.HasPrefix(trimmed, "!") || !filepath.IsLocal(trimmed) {
		return fmt.Errorf(`inputs has the pattern %q: write a name or a path inside the repository, such as Makefile, "*.lock" or scripts/setup`, pattern)
	}
	return nil
}

// Select returns the files that the patterns match, or that isInput chooses. That may be nil.
func Select(files []File, patterns []string, isInput func(path string) bool) []File {
	m := newMatcher(patterns)
	return slices.DeleteFunc(slices.Clone(files), func(file File) bool {
		return (isInput == nil || !isInput(file.Path)) && !m.matches(file.Path)
	})
}

// Digest is a hash of files and their paths.
func Digest(files []File) string {
	sum := sha256.New()
	for _, file := range files {
		fmt.Fprintf(sum, "%s %s\x00", file.ID, file.Path)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Paths returns those of the files.
func Paths(files []File) []string {
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths
}

// A matcher sorts patterns by their cost, as each new commit has all its files looked at before a task starts.
type matcher struct {
	files, names map[string]bool
	globs        []string
	paths        [][]string
}

func newMatcher(patterns []string) matcher {
	m := matcher{files: map[string]bool{}, names: map[string]bool{}}
	for _, pattern := range patterns {
		pattern = strings.TrimSuffix(pattern, "/")
		switch name, isFile := strings.CutPrefix(pattern, onlyFile); {
		case isFile:
			m.files[name] = true
		case pattern == ".":
			m.globs = append(m.globs, "*")
		case strings.Contains(pattern, "/"):
			m.paths = append(m.paths, strings.Split(path.Clean("/" + pattern)[1:], "/"))
		case hasWildcard(pattern):
			m.globs = append(m.globs, pattern)
		default:
			m.names[pattern] = true
		}
	}
	return m
}

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

func (m matcher) matches(file string) bool {
	for name := range strings.SplitSeq(file, "/") {
		if m.names[name] || slices.ContainsFunc(m.globs, func(glob string) bool { return matchesName(glob, name) }) {
			return true
		}
	}
	return m.files[file] || slices.ContainsFunc(m.paths, func(pattern []string) bool { return matchesStart(pattern, file) })
}

func matchesName(glob, name string) bool {
	matches, _ := path.Match(glob, name) // CheckPattern has seen it
	return matches
}

// matchesStart reports whether the parts of a pattern match a path, or a folder that it lies in.
func matchesStart(pattern []string, file string) bool {
	if len(pattern) == 0 {
		return true
	} else if file == "" {
		return false
	}
	name, rest, _ := strings.Cut(file, "/")
	if pattern[0] == "**" {
		return matchesStart(pattern[1:], file) || matchesStart(pattern, rest)
	}
	return matchesName(pattern[0], name) && matchesStart(pattern[1:], rest)
}
