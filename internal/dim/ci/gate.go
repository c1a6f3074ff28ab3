package ci

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

// Checks says whether the merge of a review into target, a commit, has passed
// the workflows of target. It queues the run if there is none yet.
func (s *Service) Checks(ctx context.Context, r review.Review, target string) []review.Check {
	return s.judge(r, func(q *queue) (Run, error) { return q.runFor(ctx, r, target) })
}

// Known is Checks, but queues nothing.
func (s *Service) Known(ctx context.Context, r review.Review, target string) []review.Check {
	return s.judge(r, func(q *queue) (Run, error) {
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.lookUp(ctx, r, target)
	})
}

// Await is Checks, but waits until the run has ended, unless the runner is stopped.
// That run goes before those that nobody waits for. Progress is told how it stands.
func (s *Service) Await(ctx context.Context, r review.Review, target string, progress func(string)) ([]review.Check, error) {
	var run Run
	checks := s.judge(r, func(q *queue) (_ Run, err error) {
		run, err = q.hold(ctx, r, target)
		return run, err
	})
	if run.Number == 0 {
		return checks, nil
	}
	q := s.queue(r.Project)
	defer q.release(run.Number)
	for told := workflow.Status(""); ; {
		runner, err := s.Runner(r.Project)
		if project.IsMissing(err) {
			return nil, refusal.New("the runner was disabled while review %d waited for it: merge again to go without CI", r.Number)
		} else if err != nil {
			return nil, err
		}
		check := checkOf(run, runner, r)
		if check.Status != review.Pending || runner.Phase == Stopped {
			return []review.Check{check}, nil
		}
		if run.Status != told {
			progress(check.Detail)
			told = run.Status
		}
		if run, err = q.nextStatus(ctx, run); err != nil {
			return nil, err
		}
	}
}

// nextStatus returns a run once its status has changed, or else after followWait.
func (q *queue) nextStatus(ctx context.Context, run Run) (Run, error) {
	timeout := time.After(followWait)
	for {
		q.mu.Lock()
		now, changed := run, q.changed
		if found, err := q.find(run.Number); err == nil {
			now = *found
		} else {
			now.Status, now.Detail = workflow.Cancelled, "it was deleted"
		}
		q.mu.Unlock()
		if now.Status != run.Status {
			return now, nil
		}
		select {
		case <-changed:
		case <-timeout:
			return now, nil
		case <-ctx.Done():
			return now, ctx.Err()
		}
	}
}

// judge makes a review's checks of the run that find gives. Without a runner there are none.
func (s *Service) judge(r review.Review, find func(*queue) (Run, error)) []review.Check {
	runner, err := s.Runner(r.Project)
	if project.IsMissing(err) {
		return nil
	}
	var run Run
	if err == nil {
		run, err = find(s.queue(r.Project))
	}
	if err != nil {
		return []review.Check{{Name: review.CIName, Status: review.Failed, Detail: "CI cannot check it: " + err.Error()}}
	}
	return []review.Check{checkOf(run, runner, r)}
}

func checkOf(run Run, runner Runner, r review.Review) review.Check {
	check := review.Check{Name: review.CIName, Status: review.Pending, Run: run.Number}
	see := fmt.Sprintf("`dim ci log %s %d`", r.Project, run.Number)
	switch {
	case run.isNeeded():
		check.Detail = "CI has not checked the merge with " + r.Into + " as it is now"
	case run.Number == 0:
		check.Status, check.Detail = review.Passed, r.Into+" has no workflows"
	case run.CheckedNothing():
		check.Status, check.Detail = review.Failed, fmt.Sprintf("nothing ran in CI run %d: %s; see %s", run.Number, run.Detail, see)
	case run.Status.OK():
		check.Status, check.Detail = review.Passed, fmt.Sprintf("run %d %s: %s", run.Number, run.Status, run.Detail)
	case run.Status == workflow.Cancelled:
		check.Status, check.Detail = review.Failed, fmt.Sprintf("CI run %d was cancelled: %s", run.Number, run.Detail)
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
	if run.Unmerged && check.Status == review.Passed {
		check.Detail += "; it checked the branch alone"
	}
	return check
}

// isNeeded reports whether lookUp gave a run that has yet to be queued.
func (r Run) isNeeded() bool { return r.Number == 0 && r.Review != 0 }

// lookUp returns the run that judges the merge of a review into target. If there is none, the
// Run has only its Trigger, or is zero if neither side has a workflow. It needs q.mu.
func (q *queue) lookUp(ctx context.Context, r review.Review, target string) (Run, error) {
	ofCommit := slices.DeleteFunc(slices.Clone(q.runs), func(run Run) bool {
		return !run.isOf(r) || run.Commit != r.Head || run.Status == workflow.Cancelled
	})
	slices.Reverse(ofCommit)
	// The same two commits give the same tree, so the usual case needs no Git.
	if len(ofCommit) > 0 && ofCommit[0].Target == target && ofCommit[0].Tree != "" {
		return ofCommit[0], nil
	}
	merged, err := q.toCheck(ctx, r, target)
	if err != nil || merged.tree == "" {
		return Run{}, err
	}
	for _, run := range ofCommit {
		// Runs of release 0.1.0 name no tree: they checked the branch's commit.
		sameTree := run.Tree == merged.tree || run.Tree == "" && merged.isHead
		if sameTree && sameDefinition(ctx, q.host.Local(r.Repo()), run, target) {
			return run, nil
		}
	}
	return Run{Trigger: workflow.Trigger{
		Repo: r.Repo(), Event: workflow.PullRequest, Ref: forge.Heads + r.Branch, Commit: r.Head, Actor: r.Author,
		Review: r.Number, Title: r.Title, Into: r.Into, Target: target, Tree: merged.tree, Unmerged: merged.impossible,
	}}, nil
}

func (r Run) isOf(rev review.Review) bool { return r.Review == rev.Number && r.Repo == rev.Repo() }

// sameDefinition reports whether target has the workflows and local actions that a run followed.
// What an unfinished run reads is not known yet, but it cannot pass anything.
func sameDefinition(ctx context.Context, local git.Repo, run Run, target string) bool {
	if run.Target == target {
		return true
	}
	compare := slices.Concat([]string{"diff-tree", "-r", "--quiet", run.Target, target, "--"}, workflow.Dirs(), run.Reads)
	_, changed := local.WithEnv("GIT_LITERAL_PATHSPECS=1").Run(ctx, compare...)
	return changed == nil
}

// runFor is lookUp, and queues the run if need be. That replaces the review's unfinished runs.
func (q *queue) runFor(ctx context.Context, r review.Review, target string) (Run, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	run, err := q.lookUp(ctx, r, target)
	if err != nil {
		return run, err
	}
	if err := q.cancel("the review moved on", func(old Run) bool { return old.isOf(r) && old.Commit != r.Head }); err != nil {
		return run, err
	}
	// While a queue checks the review on top of others, a run on the bare target would be wasted.
	inQueue := slices.ContainsFunc(q.runs, func(other Run) bool { return other.isOf(r) && !other.Status.Ended() && q.held[other.Number] > 0 })
	if !run.isNeeded() || inQueue {
		return run, nil
	}
	return q.replace(ctx, r, run.Trigger)
}

// hold is runFor for a merge that will wait for the run, and must release it if it has a number.
// The review may have moved on by now, so the runs of its other commits are left alone.
func (q *queue) hold(ctx context.Context, r review.Review, target string) (Run, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	run, err := q.lookUp(ctx, r, target)
	if err == nil && run.isNeeded() {
		run, err = q.replace(ctx, r, run.Trigger)
	}
	if err != nil || run.Number == 0 {
		return Run{}, err
	}
	q.held[run.Number]++
	return run, nil
}

func (q *queue) release(number int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held[number]--
	if q.held[number] == 0 {
		delete(q.held, number)
	}
}

// replace queues a run in place of those that check the same commit on another target. It needs q.mu.
func (q *queue) replace(ctx context.Context, r review.Review, t workflow.Trigger) (Run, error) {
	err := q.cancel("its target moved on", func(old Run) bool { return old.isOf(r) && old.Commit == r.Head && q.held[old.Number] == 0 })
	if err != nil {
		return Run{}, err
	}
	t.Redefines = workflow.Redefines(ctx, q.host.Local(t.Repo), t.Target, t.Commit)
	return q.add(t, false)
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
		delete(q.lastMerges, r.Number)
		return q.cancel("the review is "+string(r.State), func(run Run) bool { return run.Review == r.Number })
	}
	refs, err := s.host.Local(r.Repo()).Refs(ctx, forge.Heads+r.Into)
	if err == nil {
		_, err = q.runFor(ctx, r, refs[forge.Heads+r.Into])
	}
	return err
}
