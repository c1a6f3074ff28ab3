package task

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"paddock/internal/box"
	"paddock/internal/change/land"
	"paddock/internal/change/queue"
)

// A LandRequest asks to land the work of some tasks, worktrees or copies.
type LandRequest struct {
	// Names are one of the lists from Queues.
	Names  []string
	Squash land.Squash
	// Committed leaves out what is not committed.
	Committed bool
	// Paths, if set, chooses the only paths to land, from the top of the place.
	Paths   func(*box.Proposal) ([]string, error)
	NoCheck bool
	// IsForPush says that the work will go to a remote, so the user's own checkout does not matter.
	IsForPush bool
	// Shown, if set, is the tree that a person has seen as the result. No other may land.
	Shown string
	// ShownCommit is the last commit of the work that gave Shown. Another history may give the same tree.
	ShownCommit string
	Start
}

// Queues sorts places into those that land together, which are the worktrees of one repository.
func (ts *Tasks) Queues(handles []string) (queues [][]string, err error) {
	var seen []string
	byRepository := map[string]int{}
	for _, handle := range handles {
		place, err := ts.engine.Places.Find(handle)
		if err != nil {
			return nil, err
		}
		if slices.Contains(seen, place.ID) {
			continue
		}
		seen = append(seen, place.ID)
		i := len(queues)
		if place.Worktree != nil {
			project, _ := projectAround(place.Worktree.Repo)
			if earlier, found := byRepository[project]; found {
				i = earlier
			}
			byRepository[project] = i
		}
		if i == len(queues) {
			queues = append(queues, nil)
		}
		queues[i] = append(queues[i], place.ID)
	}
	return queues, nil
}

// A Landing is work that has been merged and checked, and has not moved any branch yet.
// Other landings on the same repository wait until Close.
type Landing struct {
	Entries []*Entry
	request LandRequest
	tasks   *Tasks
	// trials is nil for a single piece of work.
	trials *land.Trials
	// base is where the branch stood at the start.
	base string
}

// PrepareLanding decides what can land. Its error is about all of the work, and an entry's about that one.
func (ts *Tasks) PrepareLanding(ctx context.Context, request LandRequest) (_ *Landing, err error) {
	l := &Landing{request: request, tasks: ts}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	var opened []*Entry
	for _, name := range request.Names {
		entry := &Entry{Name: name, landing: l}
		l.Entries = append(l.Entries, entry)
		if entry.Err = entry.open(ctx, opened); entry.Err == nil {
			opened = append(opened, entry)
		}
	}
	if len(opened) > 0 {
		err = l.runQueue(ctx, opened)
	}
	return l, errors.Join(err, ctx.Err())
}

func (l *Landing) runQueue(ctx context.Context, entries []*Entry) (err error) {
	var reviews []*land.Review
	var waiting []queue.Entry
	for _, entry := range entries {
		reviews, waiting = append(reviews, entry.own.Review), append(waiting, (*queued)(entry))
	}
	if len(entries) > 1 {
		if l.trials, err = l.tasks.engine.Places.NewTrials(reviews); err != nil {
			return err
		}
	}
	l.base = reviews[0].Base
	// A check may use every core by itself, so more of them would gain little.
	atOnce := min(max(2, runtime.NumCPU()/4), 8)
	var before []string
	for i, outcome := range queue.Run(ctx, l.base, waiting, atOnce) {
		entry := entries[i]
		entry.After = slices.Clone(before)
		if entry.Err = entry.explain(outcome.Err); entry.Err == nil {
			before = append(before, entry.Name)
		}
	}
	return nil
}

// Ready lists the entries that Land would land.
func (l *Landing) Ready() []*Entry {
	return slices.DeleteFunc(slices.Clone(l.Entries), func(e *Entry) bool { return e.Err != nil })
}

// Land lands each entry that is ready, and gives it an Err if that fails.
func (l *Landing) Land(ctx context.Context) {
	for _, entry := range l.Ready() {
		if entry.Err = ctx.Err(); entry.Err == nil {
			entry.Err = entry.land(ctx)
		}
		entry.Landed = entry.Err == nil
		if entry.Landed && entry.Place.Task != nil && len(entry.Work.Beyond()) == 0 {
			left, _ := l.tasks.engine.Places.Measure(ctx, entry.Place) // rm looks for itself
			entry.HasMore = left.Files > 0
		}
	}
}

// Close lets the next landing begin.
func (l *Landing) Close() {
	if l.trials != nil {
		l.trials.Close()
	}
	// The first has the lock.
	for _, entry := range slices.Backward(l.Entries) {
		if entry.own != nil {
			entry.own.Close()
		}
	}
}

// LandShown lands one place's work, if its result is the tree that a person has seen and the checks pass on that.
func (ts *Tasks) LandShown(ctx context.Context, request LandRequest) error {
	if request.Shown == "" {
		return fmt.Errorf("%s has no result that could land", request.Names[0])
	}
	l, err := ts.PrepareLanding(ctx, request)
	if err != nil {
		return err
	}
	defer l.Close()
	l.Land(ctx)
	entry := l.Entries[0]
	if entry.Landed && entry.Place.Task != nil && !entry.HasMore {
		if _, err := ts.engine.Remover.StopLanded(ctx, entry.Place); err != nil {
			ts.engine.Note(fmt.Sprintf("warning: %s cannot be stopped: %v", entry.Name, err))
		}
	}
	return entry.Err
}
