package ci

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/visible"
)

// Checks says whether a review's commit has passed the workflows of target, the
// commit that it would be merged into. It queues the run if there is none yet.
func (s *Service) Checks(ctx context.Context, r review.Review, target string) []review.Check {
	return s.checks(ctx, r, target, (*queue).runFor)
}

// Known is Checks for a listing, and queues nothing.
func (s *Service) Known(ctx context.Context, r review.Review, target string) []review.Check {
	return s.checks(ctx, r, target, func(q *queue, _ context.Context, r review.Review, _ string) (Run, error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		for _, run := range slices.Backward(q.runs) {
			if run.Review == r.Number && run.Commit == r.Head && run.Status != workflow.Cancelled {
				return run, nil
			}
		}
		return Run{}, nil
	})
}

func (s *Service) checks(ctx context.Context, r review.Review, target string, find func(*queue, context.Context, review.Review, string) (Run, error)) []review.Check {
	runner, err := s.Runner(r.Project)
	if project.IsMissing(err) {
		return nil
	}
	var run Run
	if err == nil {
		run, err = find(s.queue(r.Project), ctx, r, target)
	}
	check := review.Check{Name: review.CIName, Status: review.Pending}
	see := fmt.Sprintf("`dim ci log %s %d`", r.Project, run.Number)
	switch {
	case err != nil:
		check.Status, check.Detail = review.Failed, "CI cannot check it: "+err.Error()
	case run.Number == 0:
		check.Status, check.Detail = review.Passed, r.Into+" has no workflows"
	case run.CheckedNothing():
		check.Status, check.Detail = review.Failed, fmt.Sprintf("nothing ran in CI run %d: %s; see %s", run.Number, run.Detail, see)
	case run.Status.OK():
		check.Status, check.Detail = review.Passed, fmt.Sprintf("run %d %s: %s", run.Number, run.Status, run.Detail)
	case run.Status.Ended():
		check.Status, check.Detail = review.Failed, fmt.Sprintf("CI run %d failed: %s; see %s", run.Number, visible.Line(run.Detail), see)
	case runner.Phase == Stopped:
		check.Detail = fmt.Sprintf("CI run %d waits for `dim ci runner restart %s`", run.Number, r.Project)
	default:
		check.Detail = fmt.Sprintf("CI run %d is %s: follow it with `dim ci log %s %[1]d -f`", run.Number, run.Status, r.Project)
	}
	if run.Redefines && check.Status == review.Passed {
		check.Detail += fmt.Sprintf("; it followed the workflows of %s, which this branch changes", r.Into)
	}
	return []review.Check{check}
}

// runFor returns the run that judges a review against target, and queues one if need
// be. It returns the zero Run if neither the review nor the target has a workflow.
func (q *queue) runFor(ctx context.Context, r review.Review, target string) (Run, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	local := q.host.Local(r.Repo())
	ofReview := func(run Run) bool { return run.Review == r.Number && run.Repo == r.Repo() }
	for _, run := range slices.Backward(q.runs) {
		if !ofReview(run) || run.Commit != r.Head || run.Status == workflow.Cancelled {
			continue
		}
		if run.Target == target {
			return run, nil
		}
		// Other merges leave a result standing, unless they change what it read.
		// What an unfinished run reads is not known yet, but it cannot pass anything.
		reads := append(workflow.Dirs(), run.Reads...)
		compare := append([]string{"diff-tree", "-r", "--quiet", run.Target, target, "--"}, reads...)
		if _, changed := local.WithEnv("GIT_LITERAL_PATHSPECS=1").Run(ctx, compare...); changed == nil {
			return run, nil
		}
		break
	}
	failures := q.cancel("the review moved on", ofReview)
	for _, commit := range []string{target, r.Head} {
		if commit == "" {
			continue
		}
		files, err := workflow.Find(ctx, local, commit)
		failures = errors.Join(failures, err)
		if failures == nil && files != nil {
			return q.add(workflow.Trigger{
				Repo: r.Repo(), Event: workflow.PullRequest, Ref: forge.Heads + r.Branch, Commit: r.Head, Actor: r.Author,
				Review: r.Number, Title: r.Title, Into: r.Into, Target: target, Redefines: workflow.Redefines(ctx, local, target, r.Head),
			}, false)
		}
	}
	return Run{}, failures
}

// Reviewed starts the run of a review that has changed, or ends that of one that is over.
func (s *Service) Reviewed(ctx context.Context, r review.Review) {
	if err := s.reviewed(ctx, r); err != nil {
		log.Printf("ci: review %d of %s: %v", r.Number, r.Project, err)
	}
}

func (s *Service) reviewed(ctx context.Context, r review.Review) error {
	q, err := s.open(r.Project)
	if err != nil {
		return nil // Checks reports a runner that is damaged
	}
	if !r.State.Active() {
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.cancel("the review is "+string(r.State), func(run Run) bool { return run.Review == r.Number })
	}
	refs, err := s.host.Local(r.Repo()).Refs(ctx, forge.Heads+r.Into)
	if err == nil {
		_, err = q.runFor(ctx, r, refs[forge.Heads+r.Into])
	}
	return err
}
