package task

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/net/policy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/state"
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
	places, err := ts.engine.Nodes.Tasks()
	if err != nil {
		return nil, err
	}
	if scope == Here {
		cwd, err := box.Cwd()
		if err != nil {
			return nil, err
		}
		places = around(cwd, places)
	}
	tasks := make([]*Task, len(places))
	ts.engine.Inventory.Each(places, func(i int) { tasks[i] = ts.at(ctx, places[i]) })
	slices.SortStableFunc(tasks, func(a, b *Task) int { return cmp.Compare(a.urgency(), b.urgency()) })
	return tasks, nil
}

// around keeps the tasks of the project that holds dir. That may be a folder of one of the tasks.
func around(dir string, places []node.Node) []node.Node {
	project, inRepository := projectAround(dir)
	for _, place := range places {
		if state.Within(dir, state.ResolveParents(place.Dir)) {
			project, inRepository = place.Task.Project, true
		}
	}
	return slices.DeleteFunc(places, func(place node.Node) bool {
		return place.Task.Project != project && (inRepository || !state.Within(dir, place.Task.Project))
	})
}

// projectAround returns the same folder for all the working trees of a repository. Outside one it returns dir.
func projectAround(dir string) (project string, inRepository bool) {
	location, inRepository := gitrepo.LocateAround(dir)
	switch {
	case !inRepository:
		return dir, false
	case location.GitDir == location.Common:
		return location.Tree, true
	}
	return strings.TrimSuffix(location.Common, "/.git"), true
}

// Describe fills in the tasks' denied hosts, their ports and the size of their changes.
// A task whose files cannot be read shows no change.
func (ts *Tasks) Describe(ctx context.Context, tasks ...*Task) {
	places := make([]node.Node, len(tasks))
	for i, t := range tasks {
		places[i] = t.Place
	}
	ts.engine.Inventory.Each(places, func(i int) {
		t := tasks[i]
		size, branch, _ := ts.engine.Places.Measure(ctx, t.Place)
		t.Change, t.Branch = size, cmp.Or(branch, t.Branch)
		t.Denied = append([]string{}, ts.engine.Hosts.Denied(t.Place)...)
		t.Ports = []policy.Port{}
		if t.Status != box.Stopped && t.Status != box.Preparing && t.Status != box.Unreachable {
			t.Ports = append(t.Ports, ts.engine.Boxes.Ports(t.Place)...)
		}
	})
}

// urgency is lowest for the tasks that need a person most.
func (s Summary) urgency() int {
	return slices.Index([]box.Status{box.Waiting, box.Done, box.Exited, box.Unreachable, box.Working, box.Preparing, box.Stopped}, s.Status)
}
