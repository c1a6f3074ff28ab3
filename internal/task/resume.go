package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/plan"
)

// Stop ends a task's box. Its files, its log and its conversation stay.
func (ts *Tasks) Stop(ctx context.Context, name string) (*Task, error) {
	t, err := ts.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := ts.engine.Remover.StopTask(ctx, t.Place); errors.Is(err, box.ErrNeverStarted) {
		t.Standing, t.IsGone = box.Standing{Status: box.Stopped, Message: err.Error(), Since: time.Now().UTC()}, true
		return t, nil
	} else if err != nil {
		return nil, err
	}
	t.Refresh(ctx)
	return t, nil
}

// Resume boots a new box for a task that is stopped or has exited. For one whose
// command still runs it gives box.ErrRunning, along with the task.
//
// The recipe is read again where the task was started, and never from its
// worktree, which the box could write. Like any boot, it needs trust.
func (ts *Tasks) Resume(ctx context.Context, name string, start Start) (*Task, error) {
	t, err := ts.Find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := t.AwaitPrepared(ctx); err != nil {
		return nil, err
	}
	if t.Status == box.Working || t.Status == box.Waiting || t.Status == box.Done {
		return t, fmt.Errorf("%s %w", t.Name, box.ErrRunning)
	}
	entry, err := ts.engine.Planner.RecipeOfTask(t.Place)
	if err != nil {
		return nil, err
	}
	p, err := ts.plan(entry, plan.Task{Name: t.Name, TaskRecord: *t.Place.Task}, t.Name, start)
	if err != nil {
		return nil, err
	}
	if err := ts.approve(p, start); err != nil {
		return nil, err
	}
	if err := ts.engine.Launcher.ResumeTask(ctx, p); err != nil {
		return t, err
	}
	return ts.began(ctx, t.Place), nil
}

// Unfinished lists the stopped tasks of every repository that have more to do. That
// leaves out those that landed, and commands, other than agents, that ran to their end.
func (ts *Tasks) Unfinished(ctx context.Context) ([]*Task, error) {
	tasks, err := ts.Glance(ctx, All)
	return slices.DeleteFunc(tasks, func(t *Task) bool {
		return t.Status != box.Stopped || t.Landed || (t.ranToItsEnd() && !t.IsAgent())
	}), err
}

// ranToItsEnd is false for a command that gave way to the signals of a shutdown.
func (t *Task) ranToItsEnd() bool {
	return t.Exit != nil && *t.Exit != 128+int(syscall.SIGTERM) && *t.Exit != 128+int(syscall.SIGHUP)
}
