package review

import (
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
)

// A Need is what a review waits for the person on the host to do.
type Need string

const (
	NeedsNothing Need = ""
	NeedsVerdict Need = "verdict"
	NeedsMerge   Need = "merge"
	NeedsReading Need = "reply" // someone has commented
)

// A Summary is a review as a list shows it.
type Summary struct {
	Review
	// Checks are those of a Detail. An ended review has none.
	Checks        []Check   `json:"checks"`
	Conflicts     []string  `json:"conflicts"`
	UnreadReplies int       `json:"unread"`
	LastActivity  time.Time `json:"lastActivity"`
	Needs         Need      `json:"needs,omitempty"`
}

// CI is the status of the check that CI makes, or empty if there is none.
func (s Summary) CI() string { return statusOf(s.Checks, CIName) }

// Summaries is List with how each review stands. It starts no CI run.
func (s *Service) Summaries(ctx context.Context, name string, all bool) ([]Summary, error) {
	reviews, err := s.List(ctx, name, all)
	if err != nil {
		return nil, err
	}
	branches := map[string]map[string]string{} // the refs of each repository
	for _, r := range reviews {
		if r.State.Active() && branches[r.Repository] == nil {
			if branches[r.Repository], err = s.host.Local(r.Repo()).Refs(ctx, forge.Heads); err != nil {
				return nil, err
			}
		}
	}
	summaries := make([]Summary, len(reviews))
	// After a merge, every active review of its target needs a new trial.
	var trials errgroup.Group
	trials.SetLimit(runtime.GOMAXPROCS(0))
	for i, r := range reviews {
		trials.Go(func() error {
			summaries[i] = s.summarise(ctx, r, branches[r.Repository])
			return ctx.Err()
		})
	}
	return summaries, trials.Wait()
}

func (s *Service) summarise(ctx context.Context, r Review, refs map[string]string) Summary {
	summary := Summary{Review: r, Checks: []Check{}, Conflicts: []string{}, UnreadReplies: r.Unread(), LastActivity: r.lastActivity()}
	if r.State.Active() {
		summary.addChecks(ctx, s, tips{head: refs[forge.Heads+r.Branch], target: refs[forge.Heads+r.Into]})
	}
	summary.Needs = summary.need()
	return summary
}

// A trial is what tryMerge gave for a review, which holds until the review or a branch changes.
type trial struct {
	updated    time.Time
	tips       tips
	merge      change.Merge
	conditions []Check
}

// addChecks reports a failure as a check, so that one broken review does not hide the others.
func (s *Summary) addChecks(ctx context.Context, service *Service, now tips) {
	known, _ := service.trials.Load(s.ID)
	last, _ := known.(trial)
	if !last.updated.Equal(s.UpdatedAt) || last.tips != now {
		m, conditions, err := tryMerge(ctx, service.host.Local(s.Repo()), s.Review, now)
		if err != nil {
			s.Checks = []Check{{Name: mergeName, Status: Failed, Detail: err.Error()}}
			return
		}
		last = trial{s.UpdatedAt, now, m, conditions}
		service.trials.Store(s.ID, last)
	}
	s.Conflicts = append(s.Conflicts, last.merge.Conflicts...)
	s.Checks = slices.Concat(last.conditions, service.ci.Known(ctx, s.Review, now.target))
}

// need leaves a review that conflicts, fails or was rejected to its author.
func (s Summary) need() Need {
	switch {
	case s.UnreadReplies > 0:
		return NeedsReading
	case !s.State.Active() || slices.ContainsFunc(s.Checks, func(c Check) bool { return c.Status == Failed }):
		return NeedsNothing
	case statusOf(s.Checks, approvalName) == Passed:
		return NeedsMerge
	}
	return NeedsVerdict
}

// lastActivity is the time of the last push, comment or verdict. Reading is no activity.
func (r Review) lastActivity() time.Time {
	times := []time.Time{r.CreatedAt, r.PushedAt}
	if len(r.Comments) > 0 {
		times = append(times, r.Comments[len(r.Comments)-1].Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
