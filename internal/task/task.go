// Package task runs tasks. A task is one name for a place, its branch, its box
// and its command: the place's node, which says how to boot a box for it again.
package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/place"
)

// Tasks are those of one engine.
type Tasks struct{ engine *box.Engine }

// New reads nothing yet.
func New(engine *box.Engine) *Tasks { return &Tasks{engine: engine} }

// A Summary is what `dabs tasks --json` says of a task.
type Summary struct {
	Name   string `json:"name"`
	Recipe string `json:"recipe"`
	box.Standing
	// Branch is empty for a task on a copy.
	Branch string `json:"branch"`
	Path   string `json:"path"`
	// Project is the repository that it works on, or the folder that was copied.
	Project string    `json:"project"`
	Target  string    `json:"target,omitempty"`
	Created time.Time `json:"created"`

	// Describe fills in the rest.
	Denied []string      `json:"denied"`
	Ports  []policy.Port `json:"ports"`
	Change Change        `json:"change"`
	box.Outlook
	// ConflictsWith names the tasks that could not land together with this one. Compare fills it in.
	ConflictsWith []string `json:"conflictsWith"`

	measure box.Measure
}

// A Change is the size of a task's work, committed or not.
type Change = place.Size

// A Task is one as it stood when it was found.
type Task struct {
	Summary
	Place node.Node
	// IsGone marks a new task that Stop ended during its setup.
	IsGone bool
	tasks  *Tasks
}

// Find returns the task that a name, or the start of one, means. It runs no Git: see Describe.
func (ts *Tasks) Find(ctx context.Context, name string) (*Task, error) {
	place, err := ts.engine.Nodes.FindTask(name)
	if errors.Is(err, node.ErrNoMatch) {
		if entry, found := ts.engine.Trash.FindTask(name); found {
			return nil, trashedError(entry.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	return ts.at(ctx, place), nil
}

// A trashedError is the name of a task that was removed.
type trashedError string

func (name trashedError) Error() string {
	return fmt.Sprintf("%s is in the trash: bring it back with dabs restore %[1]s", string(name))
}

func (trashedError) Is(target error) bool { return target == node.ErrNoMatch }

func (ts *Tasks) at(ctx context.Context, place node.Node) *Task {
	t := &Task{Place: place, tasks: ts}
	t.Summary = Summary{
		Name: place.ID, Recipe: place.Recipe, Path: place.Dir, Project: place.Task.Project, Target: place.Task.Target,
		Created: place.Created, Denied: []string{}, Ports: []policy.Port{},
		Outlook: box.Outlook{FailedChecks: []string{}, Conflicts: []string{}}, ConflictsWith: []string{},
	}
	if place.Worktree != nil {
		t.Branch = place.Worktree.Branch
	}
	t.Refresh(ctx)
	return t
}

// Refresh reads the task's status again.
func (t *Task) Refresh(ctx context.Context) {
	t.Standing = t.tasks.engine.Inventory.Standing(ctx, t.Place)
}

// Process returns the task's command, or says why it has no box.
func (t *Task) Process() (driver.Process, error) {
	current, found := t.tasks.engine.Nodes.BoxOf(t.Place)
	switch {
	case t.Status == box.Preparing:
		return nil, box.PreparingError(t.Name)
	case !found || t.Status == box.Stopped:
		return nil, box.StoppedError(t.Name)
	}
	return t.tasks.engine.Targets.Detached(current), nil
}

// AwaitPrepared returns once the task is no longer preparing, with its status read again.
func (t *Task) AwaitPrepared(ctx context.Context) error {
	for t.Status == box.Preparing {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
			t.Refresh(ctx)
		}
	}
	return nil
}

// Log writes what the task has printed, as readable text.
func (t *Task) Log(ctx context.Context, w io.Writer, follow bool) error {
	return t.tasks.engine.Boxes.TaskLog(ctx, t.Place, w, follow)
}

// IsAgent reports whether the task's command is an agent, which takes turns, and not one that just runs.
func (t *Task) IsAgent() bool {
	var spec struct{ Agent json.RawMessage }
	return json.Unmarshal(t.Place.RecipeSpec, &spec) == nil && spec.Agent != nil
}
