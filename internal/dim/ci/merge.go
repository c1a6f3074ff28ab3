package ci

import (
	"context"
	"fmt"

	"paddock/internal/change"
	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/git"
)

// A mergeResult is the tree that a review's run checks.
type mergeResult struct {
	tree string
	// isHead says that it is the tree of the branch's own commit, which then needs no merge commit.
	isHead bool
	// impossible says that there is no merge, as after a conflict. The branch is
	// then checked alone, for its author's sake. The review cannot land anyway.
	impossible bool
}

// A lastMerge spares Git the same question at every listing.
type lastMerge struct {
	target, head string
	mergeResult
}

// toCheck is merged, but gives no tree if neither side has a workflow. It needs q.mu.
func (q *queue) toCheck(ctx context.Context, r review.Review, target string) (mergeResult, error) {
	if last := q.lastMerges[r.Number]; last.target == target && last.head == r.Head {
		return last.mergeResult, nil
	}
	var result mergeResult
	found, err := hasWorkflows(ctx, q.host.Local(r.Repo()), target, r.Head)
	if found {
		result, err = q.merged(ctx, r.Repo(), target, r.Head)
	}
	if err == nil {
		q.lastMerges[r.Number] = lastMerge{target, r.Head, result}
	}
	return result, err
}

func hasWorkflows(ctx context.Context, local git.Repo, commits ...string) (bool, error) {
	for _, commit := range commits {
		if commit == "" {
			continue
		}
		if files, err := workflow.Find(ctx, local, commit); err != nil || files != nil {
			return err == nil, err
		}
	}
	return false, nil
}

func (q *queue) merged(ctx context.Context, repo forge.Repo, target, head string) (mergeResult, error) {
	local := q.host.Local(repo)
	m, err := change.TryMerge(ctx, local, change.Proposal{Base: target, Head: head})
	if err != nil || m.Tree != "" {
		return mergeResult{tree: m.Tree, isHead: m.Kind == change.Forward}, err
	}
	tree, err := local.TreeOf(ctx, head)
	return mergeResult{tree: tree, isHead: true, impossible: true}, err
}

// commitToCheck returns the commit that a run checks out. No ref keeps a review's merge,
// so it is made when the run starts. It is the same each time, and so finds its warm state again.
func (q *queue) commitToCheck(ctx context.Context, t workflow.Trigger) (string, error) {
	if t.Tree == "" {
		return t.Commit, nil
	}
	merged, err := q.merged(ctx, t.Repo, t.Target, t.Commit)
	switch {
	case err != nil:
		return "", fmt.Errorf("merge the review with %s: %w", t.Into, err)
	case merged.tree != t.Tree:
		return "", fmt.Errorf("the merge with %s is no longer the one that this run was for: push the branch again", t.Into)
	case merged.isHead:
		return t.Commit, nil
	}
	local := q.host.Local(t.Repo)
	newest, err := local.Run(ctx, "log", "-1", "--format=%ct", t.Target, t.Commit, "--")
	if err != nil {
		return "", err
	}
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		local = local.WithEnv(role+"NAME=dim", role+"EMAIL=dim@dim.invalid", role+"DATE=@"+newest+" +0000")
	}
	message := fmt.Sprintf("Merge %s into %s", t.Commit, t.Target)
	return local.WriteCommit(ctx, git.Commit{Tree: t.Tree, Parents: []string{t.Target, t.Commit}, Message: message})
}
