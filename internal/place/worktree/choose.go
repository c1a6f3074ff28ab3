package worktree

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
)

// BranchPrefix starts the name of every branch that the user did not name.
const BranchPrefix = "dabs/"

// ErrNoCommit is a repository from which no worktree can be cut yet.
var ErrNoCommit = errors.New("has no commit yet")

// A BranchTakenError is a new branch whose name another has.
type BranchTakenError struct{ Repository, Branch string }

func (e *BranchTakenError) Error() string {
	return fmt.Sprintf("%s already has a branch %s: choose another name, or delete that branch", e.Repository, e.Branch)
}

// CheckBranchFree refuses the name of a branch that the repository of a planned worktree has.
func (w *Worktree) CheckBranchFree(ctx context.Context, branch string) error {
	parent, err := w.parent(ctx)
	if err == nil && parent.Ref(ctx, git.Heads+branch) != "" {
		return &BranchTakenError{parent.Tree, branch}
	}
	return err
}

// Choose gives a planned worktree another start than HEAD, or a branch that the
// user has named, new or not. Either may be empty. The layout must then have that branch.
func (w *Worktree) Choose(ctx context.Context, from, branch string) error {
	if from == "" && branch == "" {
		return nil
	}
	parent, err := w.parent(ctx)
	if err != nil {
		return err
	}
	if branch == "" {
		return w.startFrom(ctx, parent, from)
	}
	if !gitrepo.IsRefName(git.Heads+branch) || strings.HasPrefix(branch, "-") || branch == "HEAD" || strings.HasPrefix(branch, "refs/") {
		return fmt.Errorf("%q cannot name a branch: choose another name", branch)
	}
	if tip := parent.Ref(ctx, git.Heads+branch); tip != "" {
		return w.adopt(ctx, parent, branch, tip, from)
	}
	w.Named = true
	if from == "" {
		from = onlyRemoteBranch(ctx, parent, branch)
	}
	if from == "" {
		return nil
	}
	return w.startFrom(ctx, parent, from)
}

// adopt puts the worktree on a branch of the user's.
func (w *Worktree) adopt(ctx context.Context, parent gitrepo.Repo, branch, tip, from string) error {
	if from != "" {
		return fmt.Errorf("the branch %s exists, so it cannot start from %s: leave out --from, or name a new branch", branch, from)
	}
	if tree, isCheckedOut := w.Cache.checkoutOf(ctx, parent, git.Heads+branch); isCheckedOut {
		return fmt.Errorf("the branch %s is checked out in %s: to start from it on a new branch, use --from %[1]s", branch, tree)
	}
	w.Start, w.Renamed = tip, true
	return nil
}

// startFrom also makes a branch of the user's the one that the work lands on.
func (w *Worktree) startFrom(ctx context.Context, parent gitrepo.Repo, from string) error {
	if gitrepo.IsRefName(git.Heads+from) && !strings.HasPrefix(from, BranchPrefix) {
		if tip := parent.Ref(ctx, git.Heads+from); tip != "" {
			w.Start, w.Base = tip, git.Heads+from
			return nil
		}
	}
	commit, err := parent.Bare().Run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", from+"^{commit}")
	if err != nil || !git.IsObjectID(commit) {
		return errors.Join(fmt.Errorf("%s has no branch, tag or commit %q to start from: see git branch --all", parent.Tree, from), ctx.Err())
	}
	w.Start = commit
	return nil
}

// onlyRemoteBranch returns the branch of that name that just one remote has. git switch would start from it too.
func onlyRemoteBranch(ctx context.Context, parent gitrepo.Repo, branch string) (found string) {
	refs, _ := parent.Refs(ctx)
	for ref := range refs {
		remote, hasName := strings.CutSuffix(ref, "/"+branch)
		if !hasName || path.Dir(remote) != "refs/remotes" {
			continue
		}
		if found != "" {
			return ""
		}
		found = ref
	}
	return found
}
