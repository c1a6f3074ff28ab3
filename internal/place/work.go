package place

import (
	"slices"

	"paddock/internal/place/gitrepo"
)

// Findings are what a tree holds that exists nowhere else.
type Findings struct {
	// Repositories has one for each repository and linked worktree, with work or not.
	Repositories []RepositoryWork
	// Unreadable names what could not be judged, which therefore counts as work.
	Unreadable []string
}

// A RepositoryWork is the work in one repository or linked worktree.
type RepositoryWork struct {
	// Path is from the tree's root.
	Path   string
	Branch string
	// Refs says what leads to the commits and stashes that would become unreachable.
	Refs    []string
	Commits []string
	Stashes []string
	// Files are the uncommitted ones, as git status --short lists them.
	Files []string
}

// Union keeps the order of both lists, and each item once.
func Union[T comparable](first, second []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Concat(first, second), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// The states of a place. The first that applies wins.
const (
	Unmerged = "unmerged" // it has commits that would be lost with it
	HasWork  = "has work" // it has uncommitted changes, or parts that cannot be read
	NoDiff   = "no-diff"  // Git has shown that it has neither
)

// Work is what a place holds that exists nowhere else.
type Work struct {
	State       string `json:"state"`
	Signal      string `json:"signal"`
	Uncommitted bool   `json:"uncommitted"`
	Ahead       int    `json:"ahead"`
	// OtherRefs describes unmerged commits that are not on the branch.
	OtherRefs []string `json:"side,omitempty"`
	// Nested describes the work in submodules, nested repositories and linked worktrees.
	Nested     []string `json:"nested,omitempty"`
	Unreadable []string `json:"unreadable,omitempty"`
	// Unpushed has each repository of a workspace's clone, with work or not.
	Unpushed []Unpushed `json:"unpushed,omitempty"`

	// Branch is the worktree's, which the user may have renamed.
	Branch string `json:"-"`
	// Changed are the paths that are uncommitted, or in a copy not yet landed.
	Changed []string `json:"-"`
	Ignored []string `json:"-"`
	Notes   Notes    `json:"-"`
}

// Beyond describes the work that a landing leaves behind.
func (w Work) Beyond() []string {
	beyond := slices.Concat(w.OtherRefs, w.Nested)
	for _, path := range w.Unreadable {
		beyond = append(beyond, "cannot read "+path)
	}
	return beyond
}

// Summarize adds the findings, and sets State. unmerged says that the branch itself has work.
func (w *Work) Summarize(found Findings, unmerged bool) {
	for _, repository := range found.Repositories {
		unmerged = unmerged || len(repository.Refs) > 0
		w.Uncommitted = w.Uncommitted || len(repository.Files) > 0
		if repository.Path == "." {
			w.OtherRefs = Union(w.OtherRefs, repository.Refs)
			for _, line := range repository.Files {
				w.Changed = append(w.Changed, gitrepo.PathIn(line))
			}
			continue
		}
		for _, ref := range repository.Refs {
			w.Nested = append(w.Nested, ref+" in "+repository.Path)
		}
		if len(repository.Files) > 0 {
			w.Nested = append(w.Nested, "uncommitted changes in "+repository.Path)
		}
	}
	w.Unreadable = append(w.Unreadable, found.Unreadable...)
	switch {
	case unmerged:
		w.State = Unmerged
	case w.Uncommitted, len(w.Unreadable) > 0:
		w.State = HasWork
	default:
		w.State = NoDiff
	}
}

// Unpushed is what one repository or linked worktree has that the Git host may lack.
// It is made from what the workspace wrote, so its text is not safe to print.
type Unpushed struct {
	Path    string `json:"path"`
	Branch  string `json:"branch"`
	Commits int    `json:"commits"` // under any ref, and on no remote
	Files   int    `json:"files"`   // changed or untracked
	Stashes int    `json:"stashes"`
	// Refs says what leads to the commits and stashes.
	Refs []string `json:"refs,omitempty"`
	// Details name the first of the commits, files and stashes.
	Details []string `json:"details,omitempty"`
}
