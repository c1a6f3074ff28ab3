package privategit

import (
	"context"

	"paddock/internal/git"
	"paddock/internal/place/worktree/record"
)

// followRename renames a worktree's branch in its boxes too, once the user has.
func (e *syncer) followRename(ctx context.Context) error {
	if e.Branch == "" || e.hostRefs[e.Branch] != "" {
		return nil
	}
	w, err := record.At(e.store, e.Resolved())
	if err != nil {
		return nil //nolint:nilerr // unmatched, the box keeps the one branch that it has
	}
	if err := w.FollowRename(ctx, e.repo); err != nil {
		return err
	}
	old, renamed := e.Branch, w.Ref()
	if renamed == old {
		return nil
	}
	if e.boxRefs[renamed] != "" {
		// The box has a branch of that name already, which may only fast-forward the user's.
		e.BoxOnly[renamed] = ""
	} else if e.boxRefs[old] != "" {
		if err := e.renameInBox(old, renamed); err != nil {
			return contention{err}
		}
	}
	if e.Head == git.Symbolic+old && e.hostHead == git.Symbolic+renamed && e.boxHead != e.Head {
		e.Head = e.hostHead // the user has not switched, so a box on another branch stays there
	}
	e.Branch = renamed
	return nil
}

// explainIfSwitched adds a note if the user has switched the worktree to the branch
// name, since they would then expect to find the box's commits on it.
func (e *syncer) explainIfSwitched(name string) {
	if e.Branch != "" && name != e.Branch && e.hostHead == git.Symbolic+name {
		e.Pending.Add("the box's commits on %s stay in its own Git directory, as a box on %s moves only %s: dabs worktrees diff %[2]s shows them",
			git.ShortName(name), e.Owner, git.ShortName(e.Branch))
	}
}

func (e *syncer) renameInBox(old, renamed string) error {
	value := e.boxRefs[old]
	if err := setInBox(e.box, renamed, "", value); err != nil {
		return err
	}
	if e.boxHead == git.Symbolic+old {
		if err := setInBox(e.box, "HEAD", e.boxHead, git.Symbolic+renamed); err != nil {
			return err
		}
		e.boxHead = git.Symbolic + renamed
	}
	if err := deleteInBox(e.box, old); err != nil {
		return err
	}
	e.boxRefs.Set(renamed, value)
	e.boxRefs.Set(old, "")
	e.last.Set(renamed, e.last[old])
	e.last.Set(old, "")
	e.lastRefs = e.last.Packed()
	return nil
}
