package workspace

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"paddock/internal/box/plan"
	"paddock/internal/box/trust"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/git"
	"paddock/internal/net/policy"
)

// A history tells from a project's log which changes to its root branch came from workspaces.
type history struct {
	root   Root
	base   string // the folder that holds the reviewed files
	repo   git.Repo
	events func() []project.Event // of the root repository
}

func newHistory(ctx context.Context, stateRoot string, root Root, base string) *plan.History {
	h := history{root: root, base: base, repo: git.Own(root.GitDir)}
	h.events = sync.OnceValue(func() []project.Event {
		// Without a log, every change counts as a workspace's.
		events, _ := project.NewStore(stateRoot, nil, "").Events(root.Project.Name)
		return slices.DeleteFunc(events, func(e project.Event) bool {
			return e.Repo != root.Alias || e.Kind != "push" && e.Kind != "merge"
		})
	})
	return &plan.History{Approvals: approvalsOf(stateRoot, root.Project.Name), Revision: root.Commit, Since: func(revision string) []trust.WritePeriod { return h.since(ctx, revision) }}
}

// since follows the branch's moves back to an earlier commit. With none, nothing
// has been booted yet, so there has been no workspace.
func (h history) since(ctx context.Context, earlier string) []trust.WritePeriod {
	commit := h.root.Commit
	if earlier == "" || earlier == commit {
		return nil
	}
	var periods []trust.WritePeriod
	for _, event := range slices.Backward(h.events()) {
		if event.Ref != h.root.Ref || event.Commit != commit || event.Old == "" {
			continue
		}
		if writer := h.writerOf(ctx, event); writer != "" {
			period := h.period(ctx, writer, event.Old, commit)
			period.Reviewed = !isWorkspace(event.Actor)
			periods = append(periods, period)
		}
		if commit = event.Old; commit == earlier {
			return periods
		}
	}
	// The log does not say how the branch got from there to here.
	return append(periods, h.period(ctx, "a workspace", earlier, commit))
}

func isWorkspace(actor string) bool { return strings.HasPrefix(actor, "workspace ") }

// writerOf names the workspace that pushed any commit which a move brought to the branch.
func (h history) writerOf(ctx context.Context, move project.Event) string {
	if isWorkspace(move.Actor) {
		return move.Actor
	}
	tips := []string{move.Commit}
	if move.Review != 0 {
		// A squashed review's commits are not on the branch.
		tips = append(tips, forge.ReviewRef(move.Review))
	}
	listing, err := h.repo.Run(ctx, slices.Concat([]string{"rev-list"}, tips, []string{"^" + move.Old, "--"})...)
	if err != nil {
		return "a workspace"
	}
	brought := map[string]bool{}
	for commit := range strings.FieldsSeq(listing) {
		brought[commit] = true
	}
	for _, event := range h.events() {
		if isWorkspace(event.Actor) && brought[event.Commit] {
			return event.Actor
		}
	}
	return ""
}

// period blames a writer for the files that differ between two commits.
func (h history) period(ctx context.Context, writer, from, to string) trust.WritePeriod {
	period := trust.WritePeriod{Writer: writer, Egress: []policy.Rules{{Mode: policy.None}}}
	differences, err := h.repo.Differences(ctx, from, to)
	if err != nil {
		// The earlier commit was forced away and has been collected.
		period.Changed = settingsPaths(h.base)
	}
	for _, difference := range differences {
		period.Changed = append(period.Changed, filepath.Join(h.base, difference.Path))
	}
	return period
}

// settingsPaths are where the settings would lie among the reviewed files.
func settingsPaths(base string) []string {
	return []string{filepath.Join(base, settingsFile), filepath.Join(base, otherSpelling)}
}
