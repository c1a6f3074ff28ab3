package dim

import (
	"cmp"
	"strings"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

// A warmState is one as it is listed.
type warmState struct {
	ID     string `json:"id"`
	Commit string `json:"commit"`
	// Reviewed is false for a state that serves only the CI runs of its commit.
	Reviewed  bool      `json:"reviewed"`
	Size      int64     `json:"size"`
	CreatedAt time.Time `json:"createdAt"`
	UsedBy    []string  `json:"usedBy"`
}

func (a *app) listWarm(args []string) error {
	if _, err := a.project(args[0]); err != nil {
		return err
	}
	var states []warmState
	for _, s := range a.workspaces.WarmStates(args[0]) {
		states = append(states, warmState{s.ID, s.Commit, !s.Private, s.Size, s.Created, append([]string{}, s.Holders...)})
	}
	return command.List(a.Frame, states, []string{"id", "commit", "reviewed", "size", "createdAt", "usedBy"}, func(s warmState) []string {
		reviewed := "no"
		if s.Reviewed {
			reviewed = "yes"
		}
		return []string{s.ID, forge.Abbrev(s.Commit), reviewed, term.Size(s.Size), s.CreatedAt.Format(time.RFC3339), cmp.Or(strings.Join(s.UsedBy, ","), "-")}
	})
}

func (a *app) pruneWarm(args []string) error {
	if _, err := a.project(args[0]); err != nil {
		return err
	}
	removed, err := a.workspaces.PruneWarm(args[0], false)
	for _, s := range removed {
		a.Printf("removed the warm state of %s (%s)\n", forge.Abbrev(s.Commit), term.Size(s.Size))
	}
	if err == nil && len(removed) == 0 {
		a.Printf("nothing to prune\n")
	}
	return err
}
