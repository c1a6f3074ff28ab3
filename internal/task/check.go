package task

import (
	"context"
	"errors"
	"fmt"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/change/check"
)

// ErrNoChecks is a project that has none on the branch where the work would land.
var ErrNoChecks = errors.New("has no checks")

// Checked is a verdict on the work of a task, worktree or copy.
type Checked struct {
	Name string `json:"name"`
	// Onto is the branch or folder that the work was merged with.
	Onto string `json:"onto"`
	*check.Verdict
}

// A Rerun says which verdicts on the same files do not count.
type Rerun int

const (
	RerunAlways Rerun = iota
	RerunNever
)

// Check runs the checks on the result of merging a place's work.
func (ts *Tasks) Check(ctx context.Context, handle string, rerun Rerun, start Start) (Checked, error) {
	return ts.check(ctx, handle, rerun, start, func(box.Checkable) error { return nil })
}

// check calls before once it is clear that the checks have to run.
func (ts *Tasks) check(ctx context.Context, handle string, rerun Rerun, start Start, before func(box.Checkable) error) (Checked, error) {
	p, err := ts.engine.Places.ReviewToCheck(ctx, handle)
	if err != nil {
		return Checked{}, err
	}
	defer p.Close()
	checked := Checked{Name: p.Place.ID, Onto: p.Onto}
	if err := p.CheckHasResult(); err != nil {
		return checked, err
	}
	checkable, err := p.Checkable(ctx)
	if err != nil {
		return checked, err
	}
	if checkable.Key() == "" {
		return checked, fmt.Errorf("%s %w: write `check: COMMAND` under task: in dabs.yaml, and commit that there", p.Onto, ErrNoChecks)
	}
	verdicts := box.ChecksOf(p.Place)
	if checked.Verdict = verdicts.WithLogs(verdicts.Find(checkable.Key())); checked.Verdict != nil && rerun == RerunNever {
		return checked, nil
	}
	planned, err := ts.planChecks(p, start)
	if err == nil {
		err = before(checkable)
	}
	if err == nil {
		checked.Verdict, err = ts.engine.Launcher.Check(ctx, planned, checkable)
	}
	return checked, err
}

// planChecks plans the box that a task would get if it resumed now. Its checks run in one like that.
func (ts *Tasks) planChecks(p *box.Proposal, start Start) (*plan.Plan, error) {
	entry, record, err := ts.recipeForChecks(p)
	if err != nil {
		return nil, err
	}
	planned, err := ts.plan(entry, plan.Task{Name: p.Place.ID, TaskRecord: record}, p.Place.ID, Start{})
	if err != nil {
		return nil, fmt.Errorf("the checks of %s cannot run: %w", p.Place.ID, err)
	}
	return planned, ts.approve(planned, start)
}

func (ts *Tasks) recipeForChecks(p *box.Proposal) (recipe.Entry, node.TaskRecord, error) {
	if task := p.Place.Task; task != nil {
		entry, err := ts.engine.Planner.RecipeOfTask(p.Place)
		return entry, *task, err
	}
	record := node.TaskRecord{Dir: p.Origin()}
	record.Project, _ = projectAround(record.Dir)
	registry, err := recipe.Load(ts.engine.Dir, record.Dir)
	if err != nil {
		return recipe.Entry{}, record, err
	}
	entry, err := registry.ForChecks()
	record.Recipe = entry.Name
	return entry, record, err
}

// noteUncommittedChecks is for a base with no checks, whose user may believe that it has some.
func (ts *Tasks) noteUncommittedChecks(p *box.Proposal) {
	dir := p.Origin()
	if p.Place.Task != nil {
		dir = p.Place.Task.Dir
	}
	if registry, err := recipe.Load(ts.engine.Dir, dir); err == nil && registry.Task() != nil && len(registry.Task().Checks) > 0 {
		ts.engine.Note(fmt.Sprintf("warning: the checks in %s are not run, as they are not committed on %s", registry.Task().Position.File, p.Onto))
	}
}

// Verdict returns how the checks stand on a proposal, with their logs. If the status is
// Outdated or Running, the verdict is the last one on other files. It may be nil.
func (ts *Tasks) Verdict(ctx context.Context, p *box.Proposal) (check.Status, *check.Verdict) {
	verdicts := box.ChecksOf(p.Place)
	if verdicts.IsEmpty() || p.CheckMerges() != nil {
		return check.Unchecked, nil
	}
	checkable, _ := p.Checkable(ctx) // a landing says what is wrong with the checks
	status, verdict := verdicts.Status(checkable.Key())
	if status == check.Outdated || status == check.Running {
		verdict = verdicts.Newest()
	}
	return status, verdicts.WithLogs(verdict)
}

// SendFailure tells a task's agent of the checks that failed.
func (ts *Tasks) SendFailure(ctx context.Context, checked Checked) error {
	return ts.Send(ctx, checked.Name, checked.Message(checked.Onto))
}
