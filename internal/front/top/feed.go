package top

import (
	"context"
	"maps"
	"slices"
	"time"

	"paddock/internal/change/check"
	"paddock/internal/task"
)

const (
	listPeriod = time.Second
	// The screen of a task that is at work is read more often than that of one at rest.
	busyScreenPeriod = 250 * time.Millisecond
	// The size of a change comes from Git, so it is read at a change of status, and otherwise seldom.
	busyDetailPeriod = 3 * time.Second
	restDetailPeriod = 30 * time.Second
	// A reading that is slow rests this many times as long as it took.
	restFactor = 10
)

// A feed reads the tasks, away from the keys, so that a slow server or repository
// never holds those up. Each reading is started when due, and one of a kind runs at a time.
// Only the caller's goroutine touches a feed: a reading sends back a function to run there.
type feed struct {
	tasks   *task.Tasks
	scope   task.Scope
	model   *model
	results chan func()

	listed  []*task.Task
	details map[string]detail // by name

	list, screen, describe reading
}

type detail struct {
	task.Summary
	read time.Time
}

type reading struct {
	running bool
	due     time.Time
}

// start runs read if it is due, and has its result applied.
func (f *feed) start(r *reading, period time.Duration, read func() (apply func())) {
	began := time.Now()
	if r.running || began.Before(r.due) {
		return
	}
	r.running, r.due = true, began.Add(period)
	go func() {
		apply := read()
		rest := min(restFactor*time.Since(began), 5*period)
		f.results <- func() {
			r.running = false
			if rested := began.Add(rest); !r.due.IsZero() && rested.After(r.due) {
				r.due = rested
			}
			apply()
		}
	}()
}

// poll starts the readings that are due, and says when to call it again.
func (f *feed) poll(ctx context.Context) time.Duration {
	f.pollList(ctx)
	f.pollDetails(ctx)
	f.pollScreen(ctx)
	next := listPeriod
	for _, r := range []reading{f.list, f.screen} {
		if wait := time.Until(r.due); !r.running && wait > 0 {
			next = min(next, wait)
		}
	}
	return next
}

// hurry makes everything about a task due, after a verb that may have changed it.
func (f *feed) hurry(name string) {
	f.list.due, f.screen.due, f.describe.due = time.Time{}, time.Time{}, time.Time{}
	if known, found := f.details[name]; found {
		f.details[name] = detail{Summary: known.Summary}
	}
}

func (f *feed) pollList(ctx context.Context) {
	f.start(&f.list, listPeriod, func() func() {
		listed, err := f.tasks.Glance(ctx, f.scope)
		return func() {
			if err != nil {
				f.model.notice = notice{text: err.Error(), failed: true}
				return
			}
			f.listed = listed
			f.show()
		}
	})
}

func (f *feed) pollDetails(ctx context.Context) {
	var stale []*task.Task
	for _, t := range f.listed {
		period := restDetailPeriod
		known := f.details[t.Name]
		// The checks begin a moment after a turn has ended.
		if t.Status.Busy() || known.Check == check.Running || time.Since(t.Since) < restDetailPeriod {
			period = busyDetailPeriod
		}
		if time.Since(known.read) > period || known.Status != t.Status || !known.Since.Equal(t.Since) {
			stale = append(stale, new(*t)) // a copy, as Describe writes to it
		}
	}
	if len(stale) == 0 {
		return
	}
	details := map[string]*detail{}
	for _, t := range f.listed {
		details[t.Name] = new(f.details[t.Name])
	}
	f.start(&f.describe, listPeriod, func() func() {
		began := time.Now()
		f.tasks.Describe(ctx, stale...)
		for _, t := range stale {
			details[t.Name] = &detail{t.Summary, began}
		}
		var all []*task.Summary
		for _, name := range slices.Sorted(maps.Keys(details)) {
			all = append(all, &details[name].Summary)
		}
		f.tasks.Compare(ctx, all)
		return func() {
			for name, read := range details {
				if !read.read.Equal(began) {
					read.read = f.details[name].read // it may have been hurried meanwhile
				}
				f.details[name] = *read
			}
			f.show()
		}
	})
}

// show joins the latest list with the latest details.
func (f *feed) show() {
	var summaries []task.Summary
	for _, t := range f.listed {
		s := t.Summary
		if known := f.details[s.Name]; known.Created.Equal(s.Created) {
			s.Denied, s.Ports, s.Change, s.Branch = known.Denied, known.Ports, known.Change, known.Branch
			s.Outlook, s.ConflictsWith = known.Outlook, known.ConflictsWith
		}
		summaries = append(summaries, s)
	}
	f.model.setTasks(summaries)
}

func (f *feed) pollScreen(ctx context.Context) {
	i := slices.IndexFunc(f.listed, func(t *task.Task) bool { return t.Name == f.model.selected })
	if i < 0 {
		return
	}
	t, period, styled := f.listed[i], listPeriod, f.model.styled
	if t.Status.Busy() {
		period = busyScreenPeriod
	}
	if f.model.screenOf != t.Name {
		f.screen.due = time.Time{}
	}
	f.start(&f.screen, period, func() func() {
		rows := readScreen(ctx, t, styled)
		return func() { f.model.screen, f.model.screenOf = rows, t.Name }
	})
}

// readScreen has nothing to show of a task without a box. Its status says why.
func readScreen(ctx context.Context, t *task.Task, styled bool) []string {
	process, err := t.Process()
	if err != nil {
		return nil
	}
	// One task's server must not keep the others' screens from being read.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	screen, err := process.Screen(ctx)
	switch {
	case err != nil:
		return []string{"", " Its screen cannot be read: " + err.Error()}
	case styled:
		return screen.Styled
	}
	return screen.Lines
}
