package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Commits are those that a checkout stands on.
type Commits struct {
	// Head is the tip of its branch.
	Head string `json:"head,omitempty"`
	// Ref is the full name of that branch, for a checkout that may change branch.
	Ref string `json:"ref,omitempty"`
	// BoxCommit is where its box is, if that has left the branch, and BoxBranch the branch that it is on then, if any.
	BoxCommit string `json:"boxCommit,omitempty"`
	BoxBranch string `json:"boxBranch,omitempty"`
	// Merging is the other side of a merge that is in progress.
	Merging string `json:"merging,omitempty"`
}

// A Position is all that Git knows of a checkout, apart from its files.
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

// FormatConflicts spells versions for a Position. It quotes the paths, since JSON would spoil one that is not UTF-8.
func FormatConflicts(versions []git.Version) string {
	var text strings.Builder
	for _, v := range versions {
		fmt.Fprintf(&text, "%o %s %d %s\n", v.Mode, v.ID, v.Stage, strconv.Quote(v.Path))
	}
	return text.String()
}

// StandsOn is the commit that the files stand on.
func (c Commits) StandsOn() string { return cmp.Or(c.BoxCommit, c.Head) }

// Commits reads where the checkout stands. It knows nothing of boxes.
func (r Repo) Commits(ctx context.Context) (c Commits) {
	c.Head, c.Ref = r.Tip(ctx)
	if merging := filetree.ReadText(filepath.Join(r.GitDir, "MERGE_HEAD")); git.IsObjectID(merging) {
		c.Merging = merging
	}
	return c
}

// StoreIndex returns the Index and Conflicts of a Position.
func (r Repo) StoreIndex(ctx context.Context) (tree, conflicts string, err error) {
	index, err := r.Index(ctx)
	if err != nil {
		return "", "", err
	}
	var versions []git.Version
	var paths []string
	for _, e := range index.Entries {
		if e.Stage() != 0 {
			versions = append(versions, git.Version{Entry: e.TreeEntry(), Stage: int(e.Stage()), Path: string(e.Path)})
			paths = append(paths, string(e.Path))
		}
	}
	err = r.withIndexCopy(index, func(g git.Repo) error {
		if err := g.UpdateIndex(ctx, paths, "--force-remove"); err != nil {
			return err
		}
		tree, err = g.WriteTree(ctx)
		return err
	})
	return tree, FormatConflicts(versions), err
}

// MoveTo gives the checkout other commits and another index, and changes no file. It fails
// if the branch is no longer where from says. message is for a merge that is in progress.
func (r Repo) MoveTo(ctx context.Context, from, to Position, reason, message string) error {
	if err := r.moveHead(ctx, from.Commits, to.Commits, reason); err != nil {
		return err
	}
	// Entries that stay the same keep what Git knows of their files.
	if err := r.ChangeIndex(ctx, "", "read-tree", "--reset", "-i", to.Index); err != nil {
		return err
	}
	if to.Conflicts != "" {
		var lines []string
		for _, path := range to.ConflictedPaths() {
			lines = append(lines, fmt.Sprintf("0 %s\t%s", strings.Repeat("0", len(to.Index)), path))
		}
		for _, v := range to.versions() {
			lines = append(lines, fmt.Sprintf("%o %s %d\t%s", v.Mode, v.ID, v.Stage, v.Path))
		}
		if err := r.ChangeIndex(ctx, git.JoinFields(lines), "update-index", "-z", "--index-info"); err != nil {
			return err
		}
	}
	for _, name := range []string{"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"} {
		if err := state.Remove(filepath.Join(r.GitDir, name)); err != nil {
			return err
		}
	}
	if to.Merging == "" {
		return nil
	}
	if err := os.WriteFile(filepath.Join(r.GitDir, "MERGE_MSG"), []byte(message+"\n"), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.GitDir, "MERGE_HEAD"), []byte(to.Merging+"\n"), 0o644)
}

// moveHead detaches HEAD rather than move a branch that it is not on, whose commits nothing has saved.
func (r Repo) moveHead(ctx context.Context, from, to Commits, reason string) (err error) {
	switch {
	case to.Ref != "" && to.Ref == from.Ref:
		return r.MoveRef(ctx, to.Ref, from.Head, to.Head, reason)
	case to.Ref != "" && r.Ref(ctx, to.Ref) == to.Head:
		_, err = r.Bare().Run(ctx, "symbolic-ref", "-m", reason, "HEAD", to.Ref)
	default:
		_, err = r.Bare().Run(ctx, "update-ref", "--no-deref", "--create-reflog", "-m", reason, "HEAD", to.Head)
	}
	return err
}
