package ci

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"paddock/internal/box"
	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

const (
	maxQueued = 500
	keptRuns  = 500 // that have ended
)

// A queue is one project's runs. On disk a run is queued until it has ended,
// so one that a crash interrupts starts over.
type queue struct {
	*Service
	name, dir string
	// stopWorker is set while the runner is ready, under Service.admin.
	stopWorker func()
	// booted is the box of the worker's run.
	booted *box.Booted

	mu         sync.Mutex
	runs       []Run // by number
	last       int
	held       map[int]int        // by a run's number, how many merges wait for it
	lastMerges map[int]lastMerge  // by review
	changed    chan struct{}      // closed and replaced at every change
	cancelRun  context.CancelFunc // ends the run in progress
}

func (s *Service) queue(name string) *queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues[name] == nil {
		s.queues[name] = &queue{
			Service: s, name: name, dir: s.projects.CIDir(name),
			held: map[int]int{}, lastMerges: map[int]lastMerge{}, changed: make(chan struct{}),
		}
		s.queues[name].load()
	}
	return s.queues[name]
}

func (q *queue) path(number int, suffix string) string {
	return filepath.Join(q.dir, strconv.Itoa(number)+suffix)
}

// load leaves out damaged records: a review that needs one gets a new run.
func (q *queue) load() {
	numbers, _ := project.RecordNumbers(q.dir)
	for _, number := range numbers {
		q.last = number
		if run, err := state.ReadJSON[Run](q.path(number, ".json")); err != nil {
			log.Print(err)
		} else if run.Version != 0 {
			q.runs = append(q.runs, run)
		}
	}
}

// The methods from here to start need q.mu.

func (q *queue) wakeReaders() {
	close(q.changed)
	q.changed = make(chan struct{})
}

func (q *queue) notify(run Run) {
	q.wakeReaders()
	q.OnChange(run)
}

// find returns a run by its number. The number 0 is the newest.
func (q *queue) find(number int) (*Run, error) {
	for i, run := range slices.Backward(q.runs) {
		// Of the two runs of one push, the review's is the one that matters.
		if number == 0 && i > 0 && run.Event == workflow.Push {
			if reviewRun := &q.runs[i-1]; reviewRun.Review != 0 && reviewRun.Repo == run.Repo && reviewRun.Ref == run.Ref && reviewRun.Commit == run.Commit {
				return reviewRun, nil
			}
		}
		if number == 0 || run.Number == number {
			return &q.runs[i], nil
		}
	}
	return nil, refusal.NotFound("project %s has no such run: see `dim ci runs %[1]s`", q.name)
}

// add queues a run, and deletes the oldest that have ended if too many are kept.
func (q *queue) add(trigger workflow.Trigger, protected bool) (Run, error) {
	ended := 0
	for _, run := range q.runs {
		if run.Status.Ended() {
			ended++
		}
	}
	if len(q.runs)-ended >= maxQueued {
		return Run{}, refusal.New("%d runs are waiting, which is the limit", maxQueued)
	}
	run := Run{
		Number: q.last + 1, Trigger: trigger, Protected: protected, Status: workflow.Queued,
		Report: workflow.Report{Jobs: []workflow.Job{}}, CreatedAt: time.Now().UTC(),
	}
	if err := state.WriteJSON(q.path(run.Number, ".json"), run); err != nil {
		return run, err
	}
	q.last++
	q.runs = append(slices.DeleteFunc(q.runs, func(old Run) bool {
		if ended <= keptRuns || !old.Status.Ended() {
			return false
		}
		ended--
		return os.RemoveAll(q.path(old.Number, ".log")) == nil && os.Remove(q.path(old.Number, ".json")) == nil
	}), run)
	q.notify(run)
	return run, nil
}

func (q *queue) end(run *Run, status workflow.Status, detail string) error {
	run.Status, run.Detail, run.FinishedAt = status, detail, time.Now().UTC()
	q.logf("run %d %s: %s", run.Number, status, detail)
	defer q.notify(*run)
	return state.WriteJSON(q.path(run.Number, ".json"), *run)
}

// cancel ends the outdated runs that have not ended yet.
func (q *queue) cancel(why string, outdated func(Run) bool) (err error) {
	for i, run := range q.runs {
		if run.Status.Ended() || !outdated(run) {
			continue
		}
		if run.Status == workflow.Running {
			q.cancelRun()
		}
		endErr := q.end(&q.runs[i], workflow.Cancelled, why)
		err = errors.Join(err, endErr)
	}
	return err
}

func (q *queue) start(runner Runner) {
	ctx, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() {
		q.removeLeftoverBoxes()
		for ctx.Err() == nil {
			q.runNext(ctx, runner)
		}
	})
	q.stopWorker = func() { cancel(); worker.Wait() }
}

func (q *queue) stop() {
	if q.stopWorker != nil {
		q.stopWorker()
		q.stopWorker = nil
	}
}

// runNext carries out the oldest queued run, first of those that a merge waits for.
// If there is none, it waits for a change.
func (q *queue) runNext(worker context.Context, runner Runner) {
	ctx, cancelRun := context.WithCancel(worker)
	defer cancelRun()
	q.mu.Lock()
	i := slices.IndexFunc(q.runs, func(r Run) bool { return r.Status == workflow.Queued && q.held[r.Number] > 0 })
	if i < 0 {
		i = slices.IndexFunc(q.runs, func(r Run) bool { return r.Status == workflow.Queued })
	}
	if i < 0 {
		changed := q.changed
		q.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		return
	}
	_ = os.Remove(q.path(q.runs[i].Number, ".log"))
	q.runs[i].Status, q.runs[i].StartedAt, q.cancelRun = workflow.Running, time.Now().UTC(), cancelRun
	started := q.runs[i]
	q.logf("run %d started: %s of %s at %s", started.Number, started.Event, started.Ref, started.Commit)
	q.notify(started)
	q.mu.Unlock()

	report, failure := q.execute(ctx, runner, started)
	// The result does not wait for a large checkout to be deleted.
	defer q.finishBox()

	q.mu.Lock()
	defer q.mu.Unlock()
	switch run, err := q.find(started.Number); {
	case err != nil || run.Status.Ended(): // it was cancelled meanwhile
	case worker.Err() != nil:
		run.Status, run.StartedAt = workflow.Queued, time.Time{}
		q.logf("run %d was interrupted, and will start over", run.Number)
		q.notify(*run)
	default:
		run.Report = report
		status, detail := conclude(report, failure)
		if err := q.end(run, status, detail); err != nil {
			log.Print(err)
		}
	}
}

func conclude(report workflow.Report, failure error) (workflow.Status, string) {
	if failure != nil {
		return workflow.Failed, failure.Error()
	}
	var failed []workflow.Job
	passed := 0
	for _, job := range report.Jobs {
		if job.Status == workflow.Passed {
			passed++
		} else if !job.Status.OK() {
			failed = append(failed, job)
		}
	}
	switch {
	case len(failed) > 1:
		return workflow.Failed, fmt.Sprintf("%s: %s (and %d more)", failed[0].Name, failed[0].Detail, len(failed)-1)
	case len(failed) == 1:
		return workflow.Failed, failed[0].Name + ": " + failed[0].Detail
	case passed > 0:
		return workflow.Passed, fmt.Sprintf("%d of %d jobs ran", passed, len(report.Jobs))
	case len(report.Jobs) > 0:
		return workflow.Skipped, "every job was skipped"
	case report.Exempt != "":
		return workflow.Skipped, "no job applies: " + report.Exempt
	}
	return workflow.Skipped, "no job applies: no workflow starts for this event and branch"
}
