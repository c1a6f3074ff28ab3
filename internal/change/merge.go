package change

import (
	"context"
	"slices"

	"paddock/internal/git"
)

// A Proposal is work that someone wants on a branch.
type Proposal struct {
	// Base is the commit of that branch, or empty if there is no such branch yet.
	Base string
	// Head is the work's last commit.
	Head string
	// Uncommitted is the tree of the files on top of Head, if they differ from it.
	Uncommitted string
	// Squashed is a commit of the work whose changes Base has without its
	// history, if there is one. They are not merged a second time.
	Squashed string
}

// A Kind says how work relates to its base.
type Kind int

const (
	Diverged  Kind = iota // each has commits that the other lacks
	Forward               // the work builds on the base, or there is no base
	Contained             // the base has every commit of the work
	Unrelated             // they share no history
)

// A Merge is what landing a proposal would give.
type Merge struct {
	Proposal
	Kind Kind
	// Tree is the result. It is empty if there are Conflicts, or no shared history.
	Tree      string
	Conflicts []string

	// from and to are what a person compares: the base and the result or,
	// where there is no result, what the work itself did.
	from, to string
}

// Between is the Merge that replaces one tree with another, with no history.
func Between(from, to string) Merge { return Merge{Kind: Forward, Tree: to, from: from, to: to} }

// TryMerge merges without touching any file or ref. It may write objects.
func TryMerge(ctx context.Context, repo git.Repo, p Proposal) (m Merge, err error) {
	m = Merge{Proposal: p, Kind: Forward, from: git.EmptyTree(p.Head), to: p.Head}
	if p.Uncommitted != "" {
		m.to, err = repo.TrialCommit(ctx, p.Uncommitted, p.Head)
		if err != nil {
			return m, err
		}
	}
	if p.Base == "" {
		m.Tree, err = repo.TreeOf(ctx, m.to)
		return m, err
	}
	forks, err := repo.MergeBases(ctx, p.Base, m.to)
	switch {
	case err != nil:
	case len(forks) == 0:
		m.Kind = Unrelated
	case slices.Contains(forks, m.to):
		m.Kind, m.from, m.to = Contained, p.Base, p.Base
		m.Tree, err = repo.TreeOf(ctx, p.Base)
	case slices.Contains(forks, p.Base):
		m.from = p.Base
		m.Tree, err = repo.TreeOf(ctx, m.to)
	default:
		m.Kind, m.from = Diverged, forks[0]
		err = m.mergeDiverged(ctx, repo)
	}
	return m, err
}

func (m *Merge) mergeDiverged(ctx context.Context, repo git.Repo) (err error) {
	ours := m.Base
	if m.Squashed != "" {
		ours, err = repo.TrialCommit(ctx, m.Base+"^{tree}", m.Base, m.Squashed)
		if err != nil {
			return err
		}
	}
	// Git runs in a folder that has only the attributes of ours, as a clean checkout
	// would. So a merge driver finds nothing there that a box wrote.
	err = repo.WithAttributes(ctx, ours, func(repo git.Repo) (err error) {
		m.Tree, m.Conflicts, err = repo.MergeTree(ctx, ours, m.to)
		return err
	})
	if m.Tree != "" {
		m.from, m.to = m.Base, m.Tree
	}
	return err
}

// Differences lists what the merge changes in its base, and reads no file.
func (m Merge) Differences(ctx context.Context, repo git.Repo) ([]git.Difference, error) {
	return repo.Differences(ctx, m.from, m.to)
}
