package query

import (
	"cmp"
	"context"

	"paddock/internal/box"
	"paddock/internal/change"
	"paddock/internal/change/land"
	"paddock/internal/place"
)

// A Worktree is one that dabs made, with the work in it.
type Worktree struct {
	ID       string `json:"id"`
	Location string `json:"location"`
	Branch   string `json:"branch"`
	Repo     string `json:"repo"`
	Recipe   string `json:"recipe"`
	place.Work
	// Boxes are those on the worktree that may be live. JSON has only their Instances.
	Boxes     []*Node  `json:"-"`
	Instances []string `json:"boxes"`
}

// Worktrees lists the worktrees of every project.
func Worktrees(ctx context.Context, e *box.Engine) (all []Worktree, err error) {
	forest, err := e.Inventory.Forest()
	if err != nil {
		return nil, err
	}
	for _, t := range e.Places.GlanceAtWorktrees(ctx, forest) {
		w := Worktree{
			ID: t.ID, Location: box.Location(t.Node), Branch: cmp.Or(t.Work.Branch, t.Worktree.Branch), Repo: t.Worktree.Repo,
			Recipe: t.Recipe, Work: *t.Work, Instances: []string{},
		}
		for _, live := range t.LiveBoxes() {
			w.Boxes = append(w.Boxes, fromTree(live))
			w.Instances = append(w.Instances, live.Instance)
		}
		all = append(all, w)
	}
	return all, nil
}

// A Review says what landing a place would do, without the patch.
type Review struct {
	ID    string        `json:"id"`
	Onto  string        `json:"onto"`
	Files []string      `json:"files"`
	Risks []change.Risk `json:"risks"`
	// Tree is the result's, for a worktree that merges.
	Tree        string          `json:"tree,omitempty"`
	Commits     []change.Commit `json:"commits"`
	HistoryOnly []string        `json:"historyOnly"`
	Conflicts   []string        `json:"conflicts"`
	Warnings    []string        `json:"warnings"`
}

// ReviewOf describes a proposal.
func ReviewOf(p *box.Proposal, squash land.Squash) Review {
	described := Review{
		ID: p.Place.ID, Onto: p.Onto, Files: p.Paths(), Risks: p.Risks(), Warnings: p.Warnings(squash),
		Commits: []change.Commit{}, HistoryOnly: []string{}, Conflicts: append([]string{}, p.Conflicts...),
	}
	if p.Head != "" {
		described.Tree, described.Commits, described.HistoryOnly = p.Tree, p.Commits, p.HistoryOnly
	}
	return described
}
