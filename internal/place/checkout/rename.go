package checkout

import (
	"context"
	"strings"
)

// renamedTo returns the new name of a branch that the user has renamed, if the
// checkout is on it. The reflog, which moves with a branch, is the proof: a
// checkout that was merely switched to another branch gives nothing.
func (r repo) renamedTo(ctx context.Context, old string) string {
	current, onBranch := strings.CutPrefix(r.head(ctx), symbolic)
	if !onBranch || current == old || !strings.HasPrefix(current, heads) || r.ref(ctx, old) != "" {
		return ""
	}
	log, _ := r.bare().Run(ctx, "log", "--walk-reflogs", "--format=%gs", current, "--")
	if !strings.Contains("\n"+log, "\nBranch: renamed "+old+" to ") {
		return ""
	}
	return current
}

// followRename makes the worktree's branch the one that the user renamed it to.
func (w *Worktree) followRename(ctx context.Context, own repo) error {
	if w.Branch == "" {
		return nil
	}
	renamed := own.renamedTo(ctx, w.ref())
	if renamed == "" || renamed == w.Base {
		return nil
	}
	w.Branch, w.Renamed = short(renamed), true
	return w.save()
}

// followRename renames a worktree's branch in its boxes too, once the user has.
func (e *exchange) followRename(ctx context.Context) error {
	if e.Branch == "" || e.hostRefs[e.Branch] != "" {
		return nil
	}
	w, err := e.store.worktreeAt(e.resolved())
	if err != nil {
		return nil //nolint:nilerr // unmatched, the box keeps the one branch that it has
	}
	if err := w.followRename(ctx, e.repo); err != nil {
		return err
	}
	old, renamed := e.Branch, w.ref()
	if renamed == old {
		return nil
	}
	if e.inside[renamed] != "" {
		// The box has a branch of that name already, which may only fast-forward the user's.
		e.Own[renamed] = ""
	} else if e.inside[old] != "" {
		if err := e.renameInBox(old, renamed); err != nil {
			return contention{err}
		}
	}
	if e.Head == symbolic+old && e.hostHead == symbolic+renamed && e.boxHead != e.Head {
		e.Head = e.hostHead // the user has not switched, so a box on a side branch stays there
	}
	e.Branch = renamed
	return nil
}

// explainIfHandedOver speaks up for a branch that the user has switched a worktree
// to, and on which they would expect to find the box's commits.
func (e *exchange) explainIfHandedOver(name string) {
	if e.Branch != "" && name != e.Branch && e.hostHead == symbolic+name {
		e.Untold.add("the box's commits on %s stay in its own Git directory, as a box on %s moves only %s: dabs worktrees diff %[2]s shows them",
			short(name), e.Owner, short(e.Branch))
	}
}

func (e *exchange) renameInBox(old, renamed string) error {
	value := e.inside[old]
	if err := setInBox(e.box, renamed, "", value); err != nil {
		return err
	}
	if e.boxHead == symbolic+old {
		if err := setInBox(e.box, "HEAD", e.boxHead, symbolic+renamed); err != nil {
			return err
		}
		e.boxHead = symbolic + renamed
	}
	if err := deleteInBox(e.box, old); err != nil {
		return err
	}
	e.inside.set(renamed, value)
	e.inside.set(old, "")
	e.last.set(renamed, e.last[old])
	e.last.set(old, "")
	e.lastRefs = e.last.packed()
	return nil
}
