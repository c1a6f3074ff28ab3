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

// DefaultInputs are the usual manifests, lock files and version pins, in any folder.
func DefaultInputs() []string {
	return strings.Fields(`package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock
		.yarnrc .yarnrc.yml .npmrc bun.lock bun.lockb bunfig.toml deno.json deno.lock
		pyproject.toml uv.lock poetry.lock pdm.lock Pipfile Pipfile.lock setup.py setup.cfg requirements*.txt
		go.mod go.sum go.work go.work.sum Cargo.toml Cargo.lock
		pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts gradle.properties gradle.lockfile
		gradle-wrapper.properties libs.versions.toml Gemfile Gemfile.lock composer.json composer.lock mix.exs mix.lock
		.tool-versions mise.toml .mise.toml .nvmrc .node-version .python-version .ruby-version rust-toolchain rust-toolchain.toml`)
}

// FilesNamedBy returns patterns for the words of a command that may be files of the tree, such as its script.
func FilesNamedBy(argv []string) []string {
	var patterns []string
	isBreak := func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>()'\"=", r) }
	for _, word := range strings.FieldsFunc(strings.Join(argv, " "), isBreak) {
		// A word with no dot or slash is more often a folder or a verb than a script.
		if name := path.Clean(word); strings.ContainsAny(word, "./") && name != "." && filepath.IsLocal(name) && !hasWildcard(name) {
			patterns = append(patterns, onlyFile+name)
		}
	}
	return patterns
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

// Digest is a hash of the files that the patterns match, with their paths.
func Digest(files []File, patterns []string) string {
	m, sum := newMatcher(patterns), sha256.New()
	for _, file := range files {
		if m.matches(file.Path) {
			fmt.Fprintf(sum, "%s %s\x00", file.ID, file.Path)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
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
