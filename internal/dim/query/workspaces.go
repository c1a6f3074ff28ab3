// Package query is box/query for dim: typed rows that join what the workspaces
// and the controller know. It boots nothing, and changes no workspace.
package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"paddock/internal/place"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/dim/workspace"
	"paddock/internal/sys/parallel"
)

// A Workspace is a workspace with its work and its reviews.
type Workspace struct {
	workspace.Status
	Branch string `json:"branch"`
	// Unpushed sums up Work. It is "unknown" if that could not be read in full.
	Unpushed   string           `json:"unpushed"`
	Work       []place.Unpushed `json:"work"`
	Unreadable []string         `json:"unreadable,omitempty"`
	// Reviews are the active ones that it opened, or that are of its branch.
	Reviews []int `json:"reviews"`
}

// Workspaces lists them all, by name.
func Workspaces(ctx context.Context, m *workspace.Manager) ([]Workspace, error) {
	all, err := m.List()
	if err != nil {
		return nil, err
	}
	rows := make([]Workspace, len(all))
	parallel.For(len(all), 1, func(i int) { rows[i] = describe(ctx, m, all[i]) })
	byProject := map[string][]review.Review{"": nil}
	for i, row := range rows {
		if _, known := byProject[row.ProjectName]; !known {
			byProject[row.ProjectName], err = controller.ReviewList.Do(ctx, controller.Listing{Project: row.ProjectName})
			if err != nil {
				m.Engine.Note(fmt.Sprintf("cannot list the reviews of %s: %v", row.ProjectName, err))
			}
		}
		for _, r := range byProject[row.ProjectName] {
			if r.Author == (forge.Actor{Workspace: row.Name}).String() || (r.Repository == row.RootAlias && forge.Short(r.Branch) == row.Branch) {
				rows[i].Reviews = append(rows[i].Reviews, r.Number)
			}
		}
	}
	return rows, nil
}

func describe(ctx context.Context, m *workspace.Manager, w *workspace.Workspace) Workspace {
	row := Workspace{Status: m.Status(ctx, w), Unpushed: "unknown", Work: []place.Unpushed{}, Reviews: []int{}}
	if row.Phase == workspace.Creating {
		return row
	}
	found, err := m.Clone(w).Glance(ctx)
	row.Work, row.Unreadable = append(row.Work, found.Unpushed...), found.Unreadable
	if err == nil && len(found.Unreadable) == 0 {
		row.Unpushed = workspace.Summary(found.Unpushed...)
	}
	if root := slices.IndexFunc(found.Unpushed, workspace.IsRoot); root >= 0 {
		row.Branch = cmp.Or(found.Unpushed[root].Branch, "(detached)")
	}
	return row
}
