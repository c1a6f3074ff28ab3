package box

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/place"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/parallel"
)

// An Inventory looks at nodes as they stand now. It changes nothing.
type Inventory struct {
	nodes   node.Store
	targets *Targets
	boxes   *Boxes
	trash   *Trash
}

// A State says whether a box runs. Other nodes have none.
type State string

const (
	StateLive    State = "live"
	StateGone    State = "gone"
	StateUnknown State = "(error: no driver)"
)

// A Tree is a node as it stands now, with those that stand on it.
type Tree struct {
	node.Node
	State  State
	Driver string // of a live box
	Server string // of a box on another machine
	// Detached is how the command of a box booted with --detach stands.
	Detached *driver.State
	// Standing is that of a task.
	Standing *Standing
	Holds    []node.Space // the spaces that hold files
	// Active says that it, or a descendant, runs, holds files or needs a look.
	Active bool
	// NeedsRepair says that a killed command left it unfinished: see Repair.
	NeedsRepair bool
	Orphan      bool    // its parent is not on record
	Children    []*Tree // oldest first
	// Work and Unmanaged cost a look at files: see LookAtWorktrees and LookOutside.
	Work      *place.Work
	Unmanaged []worktree.Unmanaged
}

// Walk visits the trees' nodes, parents before children.
func Walk(trees []*Tree, visit func(*Tree)) {
	for _, t := range trees {
		visit(t)
		Walk(t.Children, visit)
	}
}

// Inspect looks at one node, without its children.
func (inv *Inventory) Inspect(n node.Node) *Tree {
	t := &Tree{Node: n, State: inv.boxes.state(n), Holds: holds(n)}
	if t.State == StateLive {
		t.Driver = inv.targets.Of(n).Name()
	}
	if inv.targets.Syncs(n) {
		t.Server = n.Target
	}
	if n.MayRun() && t.State != StateUnknown {
		if detached, err := inv.targets.Detached(n).State(context.Background()); err == nil {
			t.Detached = &detached
		}
	}
	if n.Task != nil {
		standing := inv.Standing(context.Background(), n)
		t.Standing = &standing
	}
	t.NeedsRepair = t.State != StateLive && inv.needsRepair(n)
	_, onServer := inv.targets.holder(n)
	t.Active = t.State == StateLive || t.State == StateUnknown || len(t.Holds) > 0 || n.Kind == node.Damaged || onServer
	return t
}

// holds lists the spaces with files. A place's own files count, wherever its recipe's at: has put them.
func holds(n node.Node) []node.Space {
	return slices.DeleteFunc(node.Spaces(), func(space node.Space) bool {
		return (!ownsFiles(n) || space != placeSpace(n)) && !n.HoldsFiles(space)
	})
}

// Forest returns every node as it is, and changes none. Its roots are those with no parent on record.
func (inv *Inventory) Forest() ([]*Tree, error) {
	ids, err := inv.nodes.IDs()
	trees := make([]*Tree, len(ids))
	remote := make([]*Tree, len(ids))
	parallel.For(len(ids), 1, func(i int) {
		if n, err := inv.nodes.Get(ids[i]); err == nil && inv.isRemote(n) {
			trees[i] = &Tree{Node: n} // inspected below, many more at a time
			remote[i] = trees[i]
		} else if err == nil {
			trees[i] = inv.Inspect(n)
		}
	})
	isNil := func(t *Tree) bool { return t == nil }
	trees = slices.DeleteFunc(trees, isNil)
	inv.inspectRemote(slices.DeleteFunc(remote, isNil))
	halfMoved := inv.trash.halfMoved()
	for _, t := range trees {
		t.NeedsRepair = t.NeedsRepair || halfMoved[t.ID]
		t.Active = t.Active || t.NeedsRepair
	}
	slices.SortFunc(trees, func(a, b *Tree) int { return node.ByAge(a.Node, b.Node) })
	return link(trees), err
}

// link puts each tree among its parent's children, and returns the roots.
func link(trees []*Tree) []*Tree {
	byID := make(map[string]*Tree, len(trees))
	for _, t := range trees {
		byID[t.ID] = t
	}
	var roots []*Tree
	above := make(map[*Tree]*Tree, len(trees))
	for _, t := range trees {
		parent := byID[t.Parent]
		for ancestor := parent; ancestor != nil; ancestor = above[ancestor] {
			if ancestor == t {
				parent = nil // records that form a ring must not hide each other
			}
		}
		if parent == nil || parent.Kind == node.Box {
			roots, t.Orphan = append(roots, t), t.Parent != "" || t.Kind == node.Box
			continue
		}
		above[t], parent.Children = parent, append(parent.Children, t)
	}
	for _, t := range trees {
		for ancestor := above[t]; ancestor != nil && t.Active; ancestor = above[ancestor] {
			ancestor.Active = true
		}
	}
	return roots
}

// Subtrees returns the given nodes with their descendants, each node once.
func (inv *Inventory) Subtrees(nodes ...node.Node) ([]*Tree, error) {
	if len(nodes) == 1 && nodes[0].Kind == node.Box { // nothing stands on a box
		return []*Tree{inv.Inspect(nodes[0])}, nil
	}
	wanted := map[string]bool{}
	for _, n := range nodes {
		wanted[n.ID] = true
	}
	forest, err := inv.Forest()
	return Topmost(forest, func(t *Tree) bool { return wanted[t.ID] }), err
}

// Topmost returns the subtrees whose roots match, none inside another.
func Topmost(trees []*Tree, matches func(*Tree) bool) []*Tree {
	var found []*Tree
	for _, t := range trees {
		if matches(t) {
			found = append(found, t)
		} else {
			found = append(found, Topmost(t.Children, matches)...)
		}
	}
	return found
}

// Inactive returns the subtrees in which nothing runs and nothing is held.
func Inactive(forest []*Tree) []*Tree {
	return Topmost(forest, func(t *Tree) bool { return !t.Active })
}

// Select returns the nodes that the handles ask to remove.
func (inv *Inventory) Select(handles []string, multiple bool) ([]node.Node, error) {
	var nodes []node.Node
	list := sync.OnceValues(inv.nodes.List)
	for _, handle := range handles {
		if exact, err := inv.nodes.Get(handle); err == nil {
			nodes = append(nodes, exact)
			continue
		}
		all, err := list()
		if err != nil {
			return nil, err
		}
		matches, err := meantBy(handle, all, multiple)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, matches...)
	}
	return nodes, nil
}

// meantBy is stricter than the lookup of other commands, as a wrong guess removes something.
func meantBy(handle string, all []node.Node, multiple bool) ([]node.Node, error) {
	matches, err := node.Match(all, handle)
	if err != nil || multiple {
		return matches, err
	}
	match, err := node.Only(matches, handle)
	if err != nil {
		return nil, fmt.Errorf("%w, or take them all with --multiple", err)
	}
	if !match.SurelyMeans(handle) {
		return nil, fmt.Errorf("%w is named %q: to remove %s, give its whole name", node.ErrNoMatch, handle, match.ID)
	}
	return matches, nil
}
