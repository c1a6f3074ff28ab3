package worktree

import (
	"context"
	"fmt"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
)

// CurrentCommits reads where the worktree and its box stand. It runs no Git.
func (w *Worktree) CurrentCommits(ctx context.Context, own gitrepo.Repo) (c gitrepo.Commits, err error) {
	if c = own.Commits(ctx); c.Head == "" {
		return c, fmt.Errorf("%s is on no commit", w.Node)
	}
	c.Ref = "" // it has only one branch, which may be renamed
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
func (w *Worktree) Position(ctx context.Context, own gitrepo.Repo) (p gitrepo.Position, err error) {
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
	p.Index, p.Conflicts, err = own.StoreIndex(ctx)
	return p, err
}

// MoveTo gives the worktree and its boxes other commits and another index, and changes no file.
// The repository has the objects. message is for a merge that is in progress.
func (w *Worktree) MoveTo(ctx context.Context, own gitrepo.Repo, from, to gitrepo.Position, reason, message string) (notes place.Notes, err error) {
	from.Ref, to.Ref = w.Ref(), w.Ref()
	hasBox := false
	// Under the lock no sync takes half of this for the user's doing.
	err = privategit.WithWorktreeDir(w.PrivateDir(), func(box *privategit.Dir) error {
		hasBox = true
		if err := own.MoveTo(ctx, from, to, reason, message); err != nil {
			return err
		}
		notes, err = box.Follow(ctx, w.Store, to, message)
		return err
	})
	if hasBox || err != nil {
		return notes, err
	}
	to.Head = to.StandsOn()
	return nil, own.MoveTo(ctx, from, to, reason, message)
}

// CheckOnBranch refuses a worktree that the user has switched away from its branch.
func (w *Worktree) CheckOnBranch(ctx context.Context, own gitrepo.Repo) error {
	if own.Head(ctx) != git.Symbolic+w.Ref() {
		return fmt.Errorf("%s is not on its branch: run git switch %s in %s", w.Node, w.Branch, w.Tree)
	}
	return nil
}
