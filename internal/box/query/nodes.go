// Package query answers questions about nodes and recipes with typed rows, from
// which tables, JSON and the MCP tools are all made.
//
// Nothing here changes a node, the trash or a repository. What a killed command
// left undone is reported as it is, and stays for box.Remover.Repair.
package query

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/parallel"
)

// A Node is a project, place or box as it is now. Its JSON is what --json prints.
type Node struct {
	ID     string    `json:"id"`
	Kind   node.Kind `json:"kind"`
	Parent string    `json:"parent"`
	// State says whether a box runs, or what work a worktree holds.
	State    string       `json:"state"`
	Active   bool         `json:"active"`
	Location string       `json:"location"`
	Holds    []node.Space `json:"holds"`
	Created  time.Time    `json:"created,omitzero"`
	Recipe   string       `json:"recipe,omitempty"`
	Instance string       `json:"instance,omitempty"`
	Driver   string       `json:"driver,omitempty"`
	Server   string       `json:"server,omitempty"`
	// Detached is "running" or "ended" for a box booted with --detach, and Exit is
	// the status of its command. A job that the command left keeps it running.
	Detached string `json:"detached,omitempty"`
	Exit     *int   `json:"exit,omitempty"`
	// Task is how a task stands. Its place and its box both have it.
	Task *box.Standing `json:"task,omitempty"`
	// Git is the branch, with the marks of a shell's prompt.
	Git string `json:"git,omitempty"`
	// NeedsRepair says that a killed command left work on the node undone.
	NeedsRepair bool `json:"unfinished,omitempty"`

	// Branch is the one that a worktree was made on.
	Branch string `json:"-"`
	// Damage says why the node's record cannot be read.
	Damage error `json:"-"`
	// Orphan says that the node's parent is not on record.
	Orphan   bool    `json:"-"`
	Children []*Node `json:"-"`
	// Unmanaged are the user's own linked worktrees that have work. They have no ID.
	Unmanaged []*Node `json:"-"`
}

// A Scope chooses the nodes of a listing.
type Scope int

// A node is active while it, or one that stands on it, runs or holds files.
const (
	Active Scope = iota
	Inactive
	All
)

// Nodes returns the trees in a scope, and how many inactive ones Active left out.
func Nodes(ctx context.Context, e *box.Engine, scope Scope) (roots []*Node, hidden int, err error) {
	trees, err := e.Inventory.Forest()
	if err != nil {
		return nil, 0, err
	}
	e.Places.LookOutside(ctx, trees)
	switch count := len(trees); scope {
	case Inactive:
		trees = box.Inactive(trees)
	case Active:
		trees = slices.DeleteFunc(trees, func(t *box.Tree) bool { return !t.Active })
		hidden = count - len(trees)
	}
	e.Places.GlanceAtWorktrees(ctx, trees)
	return FromTrees(ctx, trees), hidden, nil
}

// Each describes the given nodes, with the work in worktrees but without children.
func Each(ctx context.Context, e *box.Engine, nodes ...node.Node) []*Node {
	trees := make([]*box.Tree, len(nodes))
	for i, n := range nodes {
		trees[i] = e.Inventory.Inspect(n)
	}
	e.Places.GlanceAtWorktrees(ctx, trees)
	return FromTrees(ctx, trees)
}

// Brief describes a node that was just made or restored, without running Git.
func Brief(e *box.Engine, n node.Node) *Node { return fromTree(e.Inventory.Inspect(n)) }

// FromTrees describes trees that the caller has inspected, as a removal does.
func FromTrees(ctx context.Context, trees []*box.Tree) (roots []*Node) {
	for _, t := range trees {
		roots = append(roots, fromTree(t))
	}
	projects := slices.DeleteFunc(Flatten(roots), func(n *Node) bool { return n.Kind != node.Project })
	parallel.For(len(projects), 1, func(i int) { projects[i].Git = gitrepo.Signal(ctx, projects[i].Location) })
	return roots
}

// Flatten lists the nodes of trees, parents before their children.
func Flatten(roots []*Node) (all []*Node) {
	for _, n := range roots {
		all = append(all, n)
		all = append(all, Flatten(n.Children)...)
	}
	return all
}

func fromTree(t *box.Tree) *Node {
	n := &Node{
		ID: t.ID, Kind: t.Kind, Parent: t.Parent, State: string(t.State), Active: t.Active, Location: box.Location(t.Node),
		Holds: append([]node.Space{}, t.Holds...), Created: t.Created, Recipe: t.Recipe, Instance: t.Instance, Driver: t.Driver,
		Server: t.Server, Damage: t.Damage, NeedsRepair: t.NeedsRepair, Orphan: t.Orphan, Task: t.Standing,
	}
	if n.Server != "" && t.State == box.StateUnknown {
		n.State = "unreachable"
	}
	if t.Detached != nil {
		n.Detached, n.Exit = "ended", t.Detached.Exit
		if t.Detached.Running {
			n.Detached = "running"
		}
	}
	if t.Worktree != nil {
		n.Branch = t.Worktree.Branch
	}
	if t.Work != nil {
		n.State, n.Git = t.Work.State, t.Work.Signal
	}
	for _, outside := range t.Unmanaged {
		n.Unmanaged = append(n.Unmanaged, &Node{Kind: node.Worktree, State: outside.State, Git: outside.Signal, Location: outside.Path})
	}
	for _, child := range t.Children {
		described := fromTree(child)
		if child.OfTask {
			described.Task = n.Task
		}
		n.Children = append(n.Children, described)
	}
	return n
}

// A Detail is one node in full.
type Detail struct {
	*Node
	// Box is that of a task, if it has one on record.
	Box        *Node          `json:"box,omitempty"`
	Appended   []string       `json:"appended,omitempty"`
	RecipeSpec *recipe.Recipe `json:"recipeSpec,omitempty"`
	// RecipeNote says why RecipeSpec is not the recipe as it was at the boot.
	RecipeNote string       `json:"recipeNote,omitempty"`
	Usage      cgroup.Usage `json:"usage,omitzero"`
}

// Info describes the node that a handle means.
func Info(ctx context.Context, e *box.Engine, handle string) (Detail, error) {
	n, err := e.Nodes.Find(handle)
	if err != nil {
		return Detail{}, err
	}
	d := Detail{Node: Each(ctx, e, n)[0], Appended: n.Extra, Usage: e.Boxes.Usage(n)}
	if current, found := e.Nodes.BoxOf(n); found {
		d.Box, d.Usage = Brief(e, current), e.Boxes.Usage(current)
	}
	if n.OfTask {
		if task, err := e.Nodes.FindTask(n.ID); err == nil {
			d.Task = Brief(e, task).Task
		}
	}
	if n.Recipe != "" && (json.Unmarshal(n.RecipeSpec, &d.RecipeSpec) != nil || d.RecipeSpec == nil) {
		d.RecipeSpec, d.RecipeNote = currentRecipe(e, n.Recipe)
	}
	return d, nil
}

// currentRecipe is for a node whose record has no copy of its recipe.
func currentRecipe(e *box.Engine, name string) (spec *recipe.Recipe, note string) {
	list, err := Recipes(e, name)
	if err != nil {
		return nil, "no snapshot, and the name is unknown here"
	}
	return &list.Recipes[0].Spec, "no snapshot; this is its current definition"
}
