package record

import (
	"context"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
)

// renamedTo returns the new name of a branch that the user has renamed, if the
// checkout is on it. The reflog, which moves with a branch, is the proof: a
// checkout that was merely switched to another branch gives nothing.
func renamedTo(ctx context.Context, r gitrepo.Repo, old string) string {
	current, onBranch := strings.CutPrefix(r.Head(ctx), git.Symbolic)
	if !onBranch || current == old || !strings.HasPrefix(current, git.Heads) || r.Ref(ctx, old) != "" {
		return ""
	}
	log, _ := r.Bare().Run(ctx, "log", "--walk-reflogs", "--format=%gs", current, "--")
	if !strings.Contains("\n"+log, "\nBranch: renamed "+old+" to ") {
		return ""
	}
	return current
}

// FollowRename makes the worktree's branch the one that the user renamed it to.
func (w *Record) FollowRename(ctx context.Context, own gitrepo.Repo) error {
	if w.Branch == "" {
		return nil
	}
	renamed := renamedTo(ctx, own, w.Ref())
	if renamed == "" || renamed == w.Base {
		return nil
	}
	w.Branch, w.Renamed = git.ShortName(renamed), true
	if w.ReadOnly {
		return nil
	}
	return w.Save()
}
