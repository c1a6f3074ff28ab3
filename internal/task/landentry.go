package task

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/change/check"
	"paddock/internal/change/land"
	"paddock/internal/place"
)

// ErrMoved is work whose result is no longer the one that a person has seen.
var ErrMoved = errors.New("has changed since it was shown, or its base has, so nothing was landed: look at it again")

// ErrCheckFailed is work that is left out for its Verdict.
var ErrCheckFailed = errors.New("fails its checks")

// An Entry is one place's work in a Landing.
type Entry struct {
	Name string
	// Proposal is the work on top of those that it comes After. It is nil if the work cannot be read.
	*box.Proposal
	After []string
	// Verdict is nil if no check has run. IsUnchecked says that some were left out.
	Verdict     *check.Verdict
	IsUnchecked bool
	// Err says why it is left out. It may be land.ErrNothingToLand.
	Err    error
	Landed bool
	// HasMore says that a task has work beside what has landed.
	HasMore bool

	landing *Landing
	// own is the work on the branch as that really is.
	own       *box.Proposal
	prepared  land.Landing // of own
	checkable box.Checkable
	plan      *plan.Plan
}

// open takes the snapshot of the work, or of the part that was asked for.
func (e *Entry) open(ctx context.Context, earlier []*Entry) (err error) {
	places, request := e.landing.tasks.engine.Places, e.landing.request
	if first := e.landing.firstOpened(); first == nil {
		e.own, err = places.ReviewToLand(ctx, e.Name)
	} else {
		e.own, err = places.ReviewBeside(ctx, e.Name, first)
	}
	if err != nil {
		return err
	}
	e.Proposal, e.Name = e.own, e.own.Place.ID
	if len(earlier) > 0 && (e.Onto != earlier[0].Onto || e.Base != earlier[0].Base) {
		return fmt.Errorf("%s lands on %s, and is left out of this queue for %s: land it by itself", e.Name, e.Onto, earlier[0].Onto)
	}
	if request.Committed {
		if err := e.OnlyCommitted(ctx); err != nil {
			return err
		}
	}
	if request.Paths != nil {
		paths, err := request.Paths(e.own)
		if err == nil {
			err = e.OnlyPaths(ctx, paths)
		}
		if err != nil {
			return err
		}
	}
	if request.Shown != "" && (request.Shown != e.Tree || request.ShownCommit != e.Head) {
		return fmt.Errorf("%s %w", e.Name, ErrMoved)
	}
	return nil
}

func (l *Landing) firstOpened() *box.Proposal {
	for _, entry := range l.Entries {
		if entry.own != nil {
			return entry.own
		}
	}
	return nil
}

// queued is an Entry as the queue sees it.
type queued Entry

// Merge also does all for the check that may ask the user something.
func (q *queued) Merge(ctx context.Context, onto string) (result string, err error) {
	e, l := (*Entry)(q), q.landing
	e.Proposal, e.Verdict = e.own, nil
	if onto != l.base {
		tried, err := l.trials.On(ctx, e.own.Review, onto)
		if err != nil {
			return "", err
		}
		e.Proposal = e.own.As(tried)
	}
	if err := e.CheckMerges(); err != nil {
		return "", err
	}
	// What else would stop the landing is best said before the checks have run.
	if onto == l.base && e.prepared == nil && !l.request.IsForPush {
		if e.prepared, err = e.own.Prepare(ctx, l.request.Squash); err != nil {
			return "", err
		}
	}
	if err := e.findChecks(ctx); err != nil || l.trials == nil {
		return "", err
	}
	return l.trials.After(ctx, e.Review)
}

func (e *Entry) findChecks(ctx context.Context) (err error) {
	ts, request := e.landing.tasks, e.landing.request
	e.checkable, err = e.Checkable(ctx)
	switch {
	case request.NoCheck:
		e.IsUnchecked, e.checkable = err != nil || e.checkable.Key() != "", box.Checkable{}
		return nil
	case err != nil:
		return fmt.Errorf("%w\nmend that, or land without checks: --no-check", err)
	case e.checkable.Key() == "":
		if e == e.landing.Entries[0] {
			ts.noteUncommittedChecks(e.Proposal)
		}
		return nil
	}
	verdicts := box.ChecksOf(e.Place)
	if known := verdicts.Find(e.checkable.Key()); known != nil && known.Passed {
		e.Verdict = verdicts.WithLogs(known)
	} else if e.plan == nil {
		if e.plan, err = ts.planChecks(e.Proposal, request.Start); err != nil {
			e.plan = nil
		}
	}
	return err
}

func (q *queued) Check(ctx context.Context, _ string) (err error) {
	if q.checkable.Key() == "" || q.Verdict != nil {
		return nil
	}
	q.Verdict, err = q.landing.tasks.engine.Launcher.Check(ctx, q.plan, q.checkable)
	if err == nil && !q.Verdict.Passed {
		return ErrCheckFailed
	}
	return err
}

// explain names the work before this one in an error, where that may be the cause.
func (e *Entry) explain(err error) error {
	with := e.Onto
	if len(e.After) > 0 {
		with += " after " + place.FirstFew(e.After)
	}
	switch {
	case errors.Is(err, ErrCheckFailed):
		return fmt.Errorf("%s %w on the merge with %s: %s", e.Name, err, with, strings.Join(e.Verdict.FailedNames(), ", "))
	case err != nil && len(e.After) > 0 && len(e.Conflicts) > 0:
		return fmt.Errorf("%s conflicts with %s, so it was not landed: run dabs sync %[1]s, and resolve %[3]s", e.Name, with, place.FirstFew(e.Conflicts))
	}
	return err
}

func (e *Entry) land(ctx context.Context) (err error) {
	if e.Proposal != e.own {
		if err := e.own.Become(ctx, e.Review); err != nil {
			return err
		}
		e.Proposal = e.own
		if e.prepared, err = e.own.Prepare(ctx, e.landing.request.Squash); err != nil {
			return err
		}
	}
	return e.own.Land(ctx, e.prepared)
}
