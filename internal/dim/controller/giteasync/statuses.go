package giteasync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/dim/project"
)

// recentRuns bounds what a move to Gitea sends of a long history.
const recentRuns = 200

// syncStatuses shows the latest run for each commit and subject.
func (p *pass) syncStatuses(ctx context.Context) error {
	runs, err := p.CI.Runs(p.repo.Project)
	if project.IsMissing(err) {
		return nil // no runner
	}
	if err != nil {
		return err
	}
	wanted := map[string]gitea.Status{}
	for _, run := range runs[max(0, len(runs)-recentRuns):] {
		if run.Repo == p.repo {
			status := statusOf(run)
			wanted[run.Commit+" "+status.Name] = status
		}
	}
	maps.DeleteFunc(p.Statuses, func(key string, _ gitea.Status) bool { return wanted[key] == gitea.Status{} })
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if p.Statuses[key] == wanted[key] {
			continue
		}
		commit, _, _ := strings.Cut(key, " ")
		if err := p.api.SetStatus(ctx, p.repo, commit, wanted[key]); err != nil {
			return err
		}
		p.Statuses[key] = wanted[key]
		if err := p.save(); err != nil {
			return err
		}
	}
	return nil
}

func statusOf(run ci.Run) gitea.Status {
	status := gitea.Status{
		Name:   fmt.Sprintf("dim / %.200s", run.Subject()),
		State:  "failure",
		Detail: fmt.Sprintf("%s: dim ci log %s %d", run.Status, run.Project, run.Number),
	}
	switch {
	case !run.Status.Ended():
		status.State = "pending"
	case run.CheckedNothing():
		status.Detail = "nothing ran, " + status.Detail
	case run.Status.OK():
		status.State = "success"
	case run.Status == workflow.Cancelled:
		status.State = "error"
	}
	return status
}
