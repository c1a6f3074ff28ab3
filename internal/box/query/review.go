package query

import (
	"paddock/internal/box"
	"paddock/internal/change"
	"paddock/internal/change/land"
)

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
