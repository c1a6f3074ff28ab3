package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/filetree"
)

// Commits are those that a worktree stands on.
type Commits struct {
	// Head is the tip of its branch.
	Head string `json:"head,omitempty"`
	// BoxCommit is where its box is, if that has left the branch, and BoxBranch the branch that it is on then, if any.
	BoxCommit string `json:"boxCommit,omitempty"`
	BoxBranch string `json:"boxBranch,omitempty"`
	// Merging is the other side of a merge that is in progress.
	Merging string `json:"merging,omitempty"`
}

// A Position is all that Git knows of a worktree, apart from its files.
type Position struct {
	Commits
	// Index is the tree of what is staged, without the files that have a conflict.
	Index string `json:"index,omitempty"`
	// Conflicts has a line for each version of those: mode, object, stage and quoted path.
	Conflicts string `json:"conflicts,omitempty"`
}

// Objects lists those that lead to all that a position needs.
func (p Position) Objects() []string {
	objects := strings.Fields(strings.Join([]string{p.Head, p.BoxCommit, p.Merging, p.Index}, " "))
	for _, version := range p.versions() {
		if version.Mode.IsBlob() {
			objects = append(objects, version.ID)
		}
	}
	return objects
}

func (p Position) versions() (all []git.Version) {
	for line := range strings.Lines(p.Conflicts) {
		var v git.Version
		if _, err := fmt.Sscanf(line, "%o %s %d %q", &v.Mode, &v.ID, &v.Stage, &v.Path); err == nil {
			all = append(all, v)
		}
	}
	return all
}

// ConflictedPaths lists the files that have a conflict.
func (p Position) ConflictedPaths() (paths []string) {
	for _, v := range p.versions() {
		paths = append(paths, v.Path)
	}
	return slices.Compact(paths)
}

// formatConflicts quotes the paths, since JSON would spoil one that is not UTF-8.
func formatConflicts(versions []git.Version) string {
	var text strings.Builder
	for _, v := range versions {
		fmt.Fprintf(&text, "%o %s %d %s\n", v.Mode, v.ID, v.Stage, strconv.Quote(v.Path))
	}
	return text.String()
}

// CurrentCommits reads where the worktree and its box stand. It runs no Git.
func (w *Worktree) CurrentCommits(ctx context.Context, own gitrepo.Repo) (c Commits, err error) {
	if c.Head, _ = own.Tip(ctx); c.Head == "" {
		return c, fmt.Errorf("%s is on no commit", w.Node)
	}
	if merging := filetree.ReadText(filepath.Join(w.GitDir, "MERGE_HEAD")); git.IsObjectID(merging) {
		c.Merging = merging
	}
	err = privategit.WithWorktreeDir(w.PrivateDir(), func(box *privategit.Dir) error {
		// A box that has spoilt its Git directory must not keep its files from being saved.
		if at, _ := box.CheckedOut(); git.IsObjectID(at.Commit) {
			c.BoxCommit = at.Commit
			if at.Label != finder.DetachedLabel {
				c.BoxBranch = at.Label
			}
		}
		return nil
	})
	return c, err
}

// Position reads the worktree's commits and index. own must write to a scratch
// folder, which gets those of its objects that the repository lacks.
func (w *Worktree) Position(ctx context.Context, own gitrepo.Repo) (p Position, err error) {
	if p.Commits, err = w.CurrentCommits(ctx, own); err != nil {
		return p, err
	}
	if p.BoxCommit != "" {
		refused := privategit.WithWorktreeDir(w.PrivateDir(), func(box *privategit.Dir) error {
			return box.ImportObjects(ctx, own, []string{p.BoxCommit}, []string{p.Head})
		})
		if refused != nil {
			p.BoxCommit, p.BoxBranch = "", "" // its files are saved all the same
		}
	}
	index, err := own.Index(ctx)
	if err != nil {
		return p, err
	}
	var versions []git.Version
	for _, e := range index.Entries {
		if e.Stage() != 0 {
			versions = append(versions, git.Version{Entry: e.TreeEntry(), Stage: int(e.Stage()), Path: string(e.Path)})
		}
	}
	p.Conflicts = formatConflicts(versions)
	err = own.WithIndexCopy(index, func(g git.Repo) error {
		if err := g.UpdateIndex(ctx, p.ConflictedPaths(), "--force-remove"); err != nil {
			return err
		}
		p.Index, err = g.WriteTree(ctx)
		return err
	})
	return p, err
}
