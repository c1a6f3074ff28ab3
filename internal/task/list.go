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
	summaries := make([]*Summary, len(tasks))
	for i, t := range tasks {
		summaries[i] = &t.Summary
	}
	ts.Compare(ctx, summaries)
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

// Describe fills in the tasks' denied hosts, their ports, the size of their changes and their outlook.
// A task whose files cannot be read shows no change.
func (ts *Tasks) Describe(ctx context.Context, tasks ...*Task) {
	places := make([]node.Node, len(tasks))
	for i, t := range tasks {
		places[i] = t.Place
	}
	ts.engine.Inventory.Each(places, func(i int) {
		t := tasks[i]
		t.measure, _ = ts.engine.Places.Measure(ctx, t.Place)
		t.Change, t.Branch = t.measure.Size, cmp.Or(t.measure.Branch, t.Branch)
		t.Outlook = ts.engine.Places.Outlook(ctx, t.measure)
		t.Denied = append([]string{}, ts.engine.Hosts.Denied(t.Place)...)
		t.Ports = []policy.Port{}
		if t.Status != box.Stopped && t.Status != box.Preparing && t.Status != box.Unreachable {
			t.Ports = append(t.Ports, ts.engine.Boxes.Ports(t.Place)...)
		}
	})
}

// Compare finds, among tasks that were described, those that conflict with each other.
func (ts *Tasks) Compare(ctx context.Context, tasks []*Summary) {
	byName, pairs := map[string]*Summary{}, map[string][]box.Pair{}
	for i, s := range tasks {
		byName[s.Name], s.ConflictsWith = s, []string{}
		for _, other := range tasks[:i] {
			if s.measure.MayClash(other.measure) && !areRivals(s.measure.Place.Task, other.measure.Place.Task) {
				pairs[s.Project] = append(pairs[s.Project], box.Pair{s.measure, other.measure})
			}
		}
	}
	for _, ofProject := range pairs {
		for _, pair := range ts.engine.Places.Clashing(ctx, ofProject) {
			a, b := byName[pair[0].Place.ID], byName[pair[1].Place.ID]
			a.ConflictsWith, b.ConflictsWith = append(a.ConflictsWith, b.Name), append(b.ConflictsWith, a.Name)
		}
	}
}

// areRivals is true for attempts at the same prompt, of which only one is meant to land.
func areRivals(a, b *node.TaskRecord) bool {
	return a.Count > 1 && a.Count == b.Count && a.Index != b.Index && a.Prompt == b.Prompt && a.Recipe == b.Recipe
}

// urgency is lowest for the tasks that need a person most.
func (s Summary) urgency() int {
	return slices.Index([]box.Status{box.Waiting, box.Done, box.Exited, box.Unreachable, box.Working, box.Preparing, box.Stopped}, s.Status)
}
