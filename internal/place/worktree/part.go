package worktree

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
)

// A part is some paths of the work, as one commit on top of what the base already has.
type part struct {
	// of is the commit that the whole work stands on.
	of      string
	entries map[string]git.Entry
}

// DropUncommitted makes the snapshot one of the commits alone.
func (p *Snapshot) DropUncommitted(ctx context.Context) error {
	return p.standOn(ctx, p.Commit)
}

func (p *Snapshot) standOn(ctx context.Context, commit string) error {
	tree, err := p.common.Git.TreeOf(ctx, commit)
	if err != nil {
		return err
	}
	p.Commit, p.Files = commit, stagedFiles{tree: tree, staged: tree}
	return p.FindBase(ctx)
}

// KeepOnly makes the snapshot one new commit, with the work's changes to the chosen paths.
func (p *Snapshot) KeepOnly(ctx context.Context, isChosen func(path string) bool) error {
	c := &p.common
	if c.Tree == "" {
		if err := p.DropUncommitted(ctx); err != nil {
			return err
		}
	}
	conflicted := slices.DeleteFunc(p.Files.Conflicted, func(path string) bool { return !isChosen(path) })
	uncommitted, unreadable := p.Files.Uncommitted, c.Unreadable
	fork, err := p.forkPoint(ctx)
	if err != nil {
		return err
	}
	differences, err := c.Git.Differences(ctx, fork, c.Tree)
	if err != nil {
		return err
	}
	p.part = &part{of: p.Commit, entries: map[string]git.Entry{}}
	for _, d := range differences {
		if isChosen(d.Path) {
			p.part.entries[d.Path] = d.New
		}
	}
	commit := fork
	if len(p.part.entries) > 0 {
		message := fmt.Sprintf("Land a part of %s\n\n%s", p.Branch, place.FirstFew(slices.Sorted(maps.Keys(p.part.entries))))
		if commit, err = p.commitPart(ctx, message, fork); err != nil {
			return err
		}
	}
	err = p.standOn(ctx, commit)
	p.Files.Conflicted, p.Files.Uncommitted = conflicted, uncommitted
	p.Files.unreadable, c.Unreadable = unreadable, unreadable
	return err
}

// forkPoint is the newest commit of the work that the base has, itself or through a squash.
func (p *Snapshot) forkPoint(ctx context.Context) (string, error) {
	c := &p.common
	args := []string{"merge-base", p.Commit, c.Base}
	if c.Squashed != "" {
		args = append(args, c.Squashed)
	}
	fork, err := c.Git.Run(ctx, args...)
	if git.ExitedWith(err, 1) {
		err = fmt.Errorf("%s shares no history with %s, so no part of it can land: rebase it onto that", p.Node, c.Onto)
	}
	return fork, err
}

// commitPart lays the part over the files of the first parent.
func (p *Snapshot) commitPart(ctx context.Context, message string, parents ...string) (string, error) {
	g := p.ParentRepo.Bare().WithIndex(filepath.Join(p.ParentRepo.Settings.Scratch, "part-index")).WithConfig("core.sparseCheckout=false")
	if _, err := g.Run(ctx, "read-tree", parents[0]); err != nil {
		return "", err
	}
	if err := g.SetEntries(ctx, p.part.entries); err != nil {
		return "", err
	}
	tree, err := g.WriteTree(ctx)
	if err != nil {
		return "", err
	}
	return g.WriteCommit(ctx, git.Commit{Tree: tree, Parents: parents, Message: message, Sign: p.ParentRepo.Settings.IsOn("commit.gpgsign")})
}

// joinPart merges a part that has landed into the worktree's branch, unless its box has moved on.
// Without that, the next change to the same lines would conflict with the work's own earlier state.
func (p *Snapshot) joinPart(ctx context.Context, own gitrepo.Repo) (place.Notes, error) {
	notes, err := p.Sync(ctx)
	if err != nil || own.Head(ctx) != git.Symbolic+p.Ref() || p.part.of != p.branchTip {
		return notes, err
	}
	joined, err := p.commitPart(ctx, "Merge the part of "+p.Branch+" that has landed", p.branchTip, p.Commit)
	if err != nil {
		return notes, err
	}
	if err := p.ParentRepo.KeepObjects(ctx, own, joined); err != nil {
		return notes, err
	}
	if own.MoveRef(ctx, p.Ref(), p.branchTip, joined, "dabs land") != nil {
		return notes, nil //nolint:nilerr // the box has committed since
	}
	// A submodule that the box added stays out of the user's index.
	maps.DeleteFunc(p.part.entries, func(_ string, entry git.Entry) bool { return entry.Mode == git.Submodule })
	if err := own.Git().SetEntries(ctx, p.part.entries); err != nil {
		return notes, err
	}
	more, err := p.Sync(ctx)
	return append(notes, more...), err
}
