// Package ci checks pushed commits in fresh boxes, and tells reviews the result.
package ci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"slices"
	"strings"
	"sync"
	"time"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A push of more than maxTags tags is a transfer of history, not a release.
const maxTags = 3

// An ID names a run. Numbers run through a whole project; 0 is the newest.
type ID struct {
	Project string `json:"project"`
	Number  int    `json:"number"`
}

// A Run is all the workflows of one trigger, in one box.
type Run struct {
	Version state.Version `json:"schemaVersion"`
	Number  int           `json:"number"`
	workflow.Trigger
	// Protected is set if the ref was a protected branch when the commit reached it.
	Protected bool            `json:"protected"`
	Status    workflow.Status `json:"status"`
	Detail    string          `json:"detail,omitempty"`
	workflow.Report
	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

// Subject says what the run checks.
func (r Run) Subject() string {
	if r.Event == workflow.PullRequest {
		return fmt.Sprintf("review %d", r.Review)
	}
	return strings.TrimPrefix(forge.Short(r.Ref), "refs/")
}

// CheckedNothing reports whether a review's run ended without running a job,
// although its change is not exempt. Such a run does not open the gate.
func (r Run) CheckedNothing() bool {
	return r.Event == workflow.PullRequest && r.Status == workflow.Skipped && r.Exempt == ""
}

// A Service is the runners of all projects. Only the controller has one.
type Service struct {
	projects *project.Store
	host     forge.Host
	// OnChange is called, in order, when a run is queued, starts or ends. It must neither
	// block nor call the Service. Set it before Resume.
	OnChange func(Run)
	// runInBox is (*queue).interpret, except in tests.
	runInBox func(*queue, context.Context, Runner, workflow.Request, io.Writer) ([]byte, error)

	admin  sync.Mutex // locked while a runner or a secret changes
	mu     sync.Mutex
	queues map[string]*queue
}

// NewService starts no run yet.
func NewService(projects *project.Store, host forge.Host) *Service {
	return &Service{projects: projects, host: host, OnChange: func(Run) {}, runInBox: (*queue).interpret, queues: map[string]*queue{}}
}

// Resume starts the runners that were ready when the last controller ended.
func (s *Service) Resume() {
	s.admin.Lock()
	defer s.admin.Unlock()
	runners, err := s.Runners()
	if err != nil {
		log.Printf("ci: %v", err)
	}
	for _, r := range runners {
		if r.Phase == project.Ready {
			s.queue(r.Project).start(r)
		}
	}
}

// Close ends the runs in progress, which stay in their queues.
func (s *Service) Close() {
	s.admin.Lock()
	defer s.admin.Unlock()
	s.mu.Lock()
	var all sync.WaitGroup
	for _, q := range s.queues {
		all.Go(q.stop)
	}
	s.mu.Unlock()
	all.Wait()
}

// open returns the queue of a project that has a runner.
func (s *Service) open(name string) (*queue, error) {
	if _, err := s.Runner(name); err != nil {
		return nil, err
	}
	return s.queue(name), nil
}

// Runs lists a project's runs, oldest first.
func (s *Service) Runs(name string) ([]Run, error) {
	q, err := s.open(name)
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.runs), nil
}

// Rerun queues a new run like an earlier one.
func (s *Service) Rerun(id ID) (Run, error) {
	q, err := s.open(id.Project)
	if err != nil {
		return Run{}, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	earlier, err := q.find(id.Number)
	if err != nil {
		return Run{}, err
	}
	if !earlier.Status.Ended() {
		return Run{}, refusal.New("run %d is still %s", earlier.Number, earlier.Status)
	}
	return q.add(earlier.Trigger, earlier.Protected)
}

// Pushed queues the runs of refs that have moved, and returns a line on each
// for the pusher. They are on disk when it returns.
func (s *Service) Pushed(ctx context.Context, push forge.Push) string {
	lines, err := s.pushed(ctx, push)
	if err != nil && !project.IsMissing(err) {
		log.Printf("ci %s: %v", push.Repo.Path(), err)
		lines += fmt.Sprintf("dim: pushed, but queued no CI run: %v\n", err)
	}
	return lines
}

func (s *Service) pushed(ctx context.Context, push forge.Push) (string, error) {
	q, err := s.open(push.Repo.Project)
	if err != nil {
		return "", err
	}
	rules, err := s.projects.Rules(push.Repo)
	if err != nil || rules.Importing {
		return "", err
	}
	var updates, tags []forge.Update
	for _, u := range push.Updates {
		switch {
		case strings.HasPrefix(u.Ref, forge.Heads) && !strings.HasPrefix(u.Ref, forge.Upstream):
			updates = append(updates, u)
		case strings.HasPrefix(u.Ref, forge.Tags) && u.New != "":
			tags = append(tags, u)
		}
	}
	var lines strings.Builder
	if len(tags) <= maxTags {
		updates = append(updates, tags...)
	} else {
		fmt.Fprintf(&lines, "dim: a push of over %d tags starts no CI runs for them\n", maxTags)
	}
	for _, u := range updates {
		trigger := workflow.Trigger{Repo: push.Repo, Event: workflow.Push, Ref: u.Ref, Commit: u.New, Before: u.Old, Actor: push.Actor.String()}
		runs, err := q.moved(ctx, trigger, protects(rules, u.Ref))
		if err != nil {
			return lines.String(), err
		}
		for _, run := range runs {
			fmt.Fprintf(&lines, "dim: CI run %d checks %s: dim ci log %s %[1]d -f\n", run.Number, run.Subject(), run.Project)
		}
	}
	return lines.String(), nil
}

func protects(rules forge.Rules, ref string) bool {
	branch, isBranch := strings.CutPrefix(ref, forge.Heads)
	return isBranch && rules.Protects(branch)
}

// moved replaces the unfinished runs of a ref, and returns those that it then has.
func (q *queue) moved(ctx context.Context, t workflow.Trigger, protected bool) (runs []Run, err error) {
	var files []string
	if t.Commit != "" {
		local := q.host.Local(t.Repo)
		if strings.HasPrefix(t.Ref, forge.Tags) {
			if t.Commit, err = local.Run(ctx, "rev-parse", "--quiet", "--verify", t.Commit+"^{commit}"); err != nil {
				return nil, nil // the tag is not of a commit
			}
		}
		files, err = workflow.Find(ctx, local, t.Commit)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	ofRef := func(r Run) bool { return r.Repo == t.Repo && r.Ref == t.Ref && !r.Status.Ended() }
	isPushRun := func(r Run) bool { return ofRef(r) && r.Event == workflow.Push }
	// The new run also covers the paths that a cancelled one had yet to check.
	if i := slices.IndexFunc(q.runs, isPushRun); i >= 0 {
		t.Before = q.runs[i].Before
	}
	cancelErr := q.cancel("a newer push replaced it", isPushRun)
	err = errors.Join(err, cancelErr)
	// A review's run does all that the push's would, unless that has secrets or other workflows.
	covered := !protected && slices.ContainsFunc(q.runs, func(r Run) bool {
		return r.Review != 0 && r.Repo == t.Repo && r.Ref == t.Ref && r.Commit == t.Commit && r.Status != workflow.Cancelled && !r.Redefines
	})
	if err == nil && files != nil && !covered {
		_, err = q.add(t, protected)
	}
	for _, run := range q.runs {
		if ofRef(run) {
			runs = append(runs, run)
		}
	}
	return runs, err
}
