package task

import (
	"cmp"
	"context"
	"slices"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/parallel"
)

// A Scope chooses the tasks of a listing.
type Scope int

const (
	Here Scope = iota // those of the repository around the current directory, or of that directory
	All
)

// List returns the tasks in a scope in full, those that need a person first. It changes nothing.
func (ts *Tasks) List(ctx context.Context, scope Scope) ([]*Task, error) {
	tasks, err := ts.Glance(ctx, scope)
	ts.Describe(ctx, tasks...)
	return tasks, err
}

// Glance is List without what Describe adds, and so is cheap enough to repeat.
func (ts *Tasks) Glance(ctx context.Context, scope Scope) ([]*Task, error) {
	places, err := ts.engine.Nodes.List()
	if err != nil {
		return nil, err
	}
	places = slices.DeleteFunc(places, func(n node.Node) bool { return n.Task == nil })
	if scope == Here {
		cwd, err := box.Cwd()
		if err != nil {
			return nil, err
		}
		project := projectAround(cwd)
		places = slices.DeleteFunc(places, func(n node.Node) bool { return n.Task.Project != project })
	}
	tasks := make([]*Task, len(places))
	parallel.For(len(places), 1, func(i int) { tasks[i] = ts.at(ctx, places[i]) })
	slices.SortStableFunc(tasks, func(a, b *Task) int { return cmp.Compare(a.urgency(), b.urgency()) })
	return tasks, nil
}

// Describe fills in the tasks' denied hosts, their ports and the size of their changes.
func (ts *Tasks) Describe(ctx context.Context, tasks ...*Task) {
	parallel.For(len(tasks), 1, func(i int) {
		if live, err := ts.engine.Boxes.Find(node.TaskBoxID(tasks[i].Name)); err == nil {
			tasks[i].Denied = append(tasks[i].Denied, live.Denied()...)
		}
	})
}

// urgency is lowest for the tasks that need a person most.
func (s Summary) urgency() int {
	return slices.Index([]box.Status{box.Waiting, box.Done, box.Exited, box.Unreachable, box.Working, box.Preparing, box.Stopped}, s.Status)
}

func projectAround(dir string) string {
	if top, inRepository := gitrepo.Root(dir); inRepository {
		return top
	}
	return dir
}
