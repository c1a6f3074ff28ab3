package task

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"time"

	"paddock/internal/box"
	"paddock/internal/driver"
)

// retryPause lies between a watch that broke off and the next.
const retryPause = 100 * time.Millisecond

// Wait returns when the named tasks are no longer busy or, with first, when one of
// them is not. No names mean this repository's tasks, apart from the stopped ones.
//
// The summaries are in the order of the names, without what Describe adds. If ctx
// ends too soon, they come with its error.
func (ts *Tasks) Wait(ctx context.Context, names []string, first bool) ([]Summary, error) {
	tasks, err := ts.chosen(ctx, names)
	if err != nil {
		return nil, err
	}
	awaitRest(ctx, tasks, first)
	// One that came to rest early may have been given more to do while the others worked.
	for !first && len(tasks) > 1 && refreshResting(ctx, tasks) && ctx.Err() == nil {
		awaitRest(ctx, tasks, false)
	}
	summaries, busy := []Summary{}, 0
	for _, t := range tasks {
		summaries = append(summaries, t.Summary)
		if t.Status.Busy() {
			busy++
		}
	}
	if busy == 0 || (first && busy < len(tasks)) {
		return summaries, nil
	}
	return summaries, ctx.Err()
}

// awaitRest returns when each of the tasks, or with first one of them, has come to rest, or when ctx ends.
func awaitRest(ctx context.Context, tasks []*Task, first bool) {
	waiting, enough := context.WithCancel(ctx)
	defer enough()
	var group sync.WaitGroup
	for _, t := range tasks {
		group.Go(func() {
			t.awaitRest(waiting)
			if first {
				enough()
			}
		})
	}
	group.Wait()
}

// refreshResting reads again the status of agents that are between turns, and reports whether one is busy now.
func refreshResting(ctx context.Context, tasks []*Task) (anyBusy bool) {
	for _, t := range tasks {
		if t.Status == box.Done || t.Status == box.Waiting {
			t.refreshWithin(ctx)
			anyBusy = anyBusy || t.Status.Busy()
		}
	}
	return anyBusy
}

// refreshWithin keeps the last known status if it was we who hung up.
func (t *Task) refreshWithin(ctx context.Context) {
	before := t.Standing
	t.Refresh(ctx)
	if ctx.Err() != nil && t.Status == box.Unreachable {
		t.Standing = before
	}
}

func (ts *Tasks) chosen(ctx context.Context, names []string) ([]*Task, error) {
	if len(names) == 0 {
		all, err := ts.Glance(ctx, Here)
		return slices.DeleteFunc(all, func(t *Task) bool { return t.Status == box.Stopped }), err
	}
	var tasks []*Task
	for _, name := range names {
		t, err := ts.Find(ctx, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(tasks, func(other *Task) bool { return other.Name == t.Name }) {
			tasks = append(tasks, t)
		}
	}
	return tasks, nil
}

// awaitRest returns when the task is not busy, or with its last known status when ctx ends.
func (t *Task) awaitRest(ctx context.Context) {
	for t.Status.Busy() {
		rested := false
		if process, err := t.Process(); err == nil {
			// If the watch fails, the status that is read next says why.
			_ = process.Watch(ctx, func(current driver.State) bool {
				rested = !box.StandingOf(current).Status.Busy()
				return !rested
			})
		}
		if !rested {
			select {
			case <-ctx.Done():
			case <-time.After(retryPause):
			}
		}
		t.refreshWithin(ctx)
		// As in the foreground, a command that loses its box in mid-work counts as killed.
		if t.Status == box.Stopped && t.Exit == nil {
			t.Exit = new(128 + int(syscall.SIGKILL))
		}
		if ctx.Err() != nil {
			return
		}
	}
}
