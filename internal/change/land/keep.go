package land

import (
	"context"

	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
)

// Branch returns the user's repository and the name of a worktree's own branch.
func (r *Review) Branch() (_ gitrepo.Repo, name string, isWorktree bool) {
	files, isWorktree := r.snapshot.(*worktree.Snapshot)
	if !isWorktree {
		return gitrepo.Repo{}, "", false
	}
	return files.ParentRepo, files.Branch, true
}

// KeepCommits puts into the user's repository the commits that a landing of a worktree
// would make, and returns the last. It moves no branch.
func (r *Review) KeepCommits(ctx context.Context, squash Squash) (string, error) {
	p := &branchLanding{r.snapshot.(*worktree.Snapshot), r.Set}
	if err := p.checkFiltered(ctx); err != nil {
		return "", err
	}
	move, err := p.commit(ctx, squash)
	if err != nil {
		return "", err
	}
	_, parent, err := p.OpenRepos(ctx)
	if err != nil {
		return "", err
	}
	return move.Result, p.ParentRepo.KeepObjects(ctx, parent, move.Result)
}
