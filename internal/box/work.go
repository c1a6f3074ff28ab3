package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/place/checkout"
	"paddock/internal/sys/state"
)

// Unreadable is the state of a worktree whose work cannot be judged.
const Unreadable = "unreadable"

// IsWorktree reports whether the node is a worktree that we cut.
func (t *Tree) IsWorktree() bool { return isOurWorktree(t.Node) }

// HasWork reports whether removing the node would take work that nobody has
// reviewed. LookAtWorktrees must have run, or for a copy LookAtCopies.
func (t *Tree) HasWork() bool {
	return t.Work != nil && ownsFiles(t.Node) && t.Work.State != checkout.NoDiff
}

// HeldBesideCheckout names a node, this worktree or one that stands on it, with
// files in its held space that are no part of the checkout. Git cannot vouch for those.
func (t *Tree) HeldBesideCheckout() (id string) {
	entries, _ := os.ReadDir(t.Path(node.Held))
	for _, entry := range entries {
		if !state.Within(placePath(t.Node), filepath.Join(t.Path(node.Held), entry.Name())) {
			return t.ID
		}
	}
	Walk(t.Children, func(child *Tree) {
		if slices.Contains(child.Holds, node.Held) {
			id = child.ID
		}
	})
	return id
}

// LiveBoxes lists the boxes that run on the node.
func (t *Tree) LiveBoxes() (live []*Tree) {
	Walk(t.Children, func(child *Tree) {
		if child.State == StateLive || child.State == StateUnknown {
			live = append(live, child)
		}
	})
	return live
}

// A look finds the work in a place, given the folders of its boxes.
type look func(ctx context.Context, place node.Node, boxes []string) (checkout.Work, error)

// LookAtWorktrees fills in the Work of our worktrees by asking Git, and returns those.
func (e *Engine) LookAtWorktrees(ctx context.Context, trees []*Tree) []*Tree {
	return e.lookAt(ctx, trees, isOurWorktree, e.inWorktree((*checkout.Worktree).Work))
}

// GlanceAtWorktrees is LookAtWorktrees for a listing, which may remember that there is work.
func (e *Engine) GlanceAtWorktrees(ctx context.Context, trees []*Tree) []*Tree {
	return e.lookAt(ctx, trees, isOurWorktree, e.inWorktree((*checkout.Worktree).Glance))
}

func (e *Engine) inWorktree(find func(*checkout.Worktree, context.Context) (checkout.Work, error)) look {
	return func(ctx context.Context, place node.Node, boxes []string) (checkout.Work, error) {
		w, err := e.worktree(place)
		if err != nil {
			return checkout.Work{}, err
		}
		w.Boxes = boxes
		return find(w, ctx)
	}
}

// LookAtCopies fills in the Work of copies.
func (e *Engine) LookAtCopies(ctx context.Context, trees []*Tree) {
	isCopy := func(n node.Node) bool { return n.Kind == node.Workdir && ownsFiles(n) }
	e.lookAt(ctx, trees, isCopy, func(ctx context.Context, place node.Node, boxes []string) (checkout.Work, error) {
		c, err := e.openCopy(place)
		if err != nil {
			return checkout.Work{}, err
		}
		c.Boxes = boxes
		return c.Work(ctx)
	})
}

// lookAt returns the wanted places. It leaves alone those whose Work is filled in.
func (e *Engine) lookAt(ctx context.Context, trees []*Tree, wanted func(node.Node) bool, find look) []*Tree {
	var places, pending []*Tree
	var boxes []node.Node
	Walk(trees, func(t *Tree) {
		if !wanted(t.Node) {
			return
		}
		places = append(places, t)
		if t.Work == nil {
			pending = append(pending, t)
			boxes = append(boxes, t.boxes()...)
		}
	})
	unfetched := e.Targets.fetchWork(ctx, boxes)
	InParallel(len(pending), func(i int) { pending[i].Work = workOf(ctx, pending[i], find, unfetched) })
	for _, t := range pending {
		e.tell(t.Work.Notes)
		t.Work.Notes = nil
	}
	return places
}

func (t *Tree) boxes() (boxes []node.Node) {
	for _, child := range t.Children {
		if child.Kind == node.Box {
			boxes = append(boxes, child.Node)
		}
	}
	return boxes
}

func gitDirsOf(boxes []node.Node) (dirs []string) {
	for _, box := range boxes {
		dirs = append(dirs, gitDirOf(box))
	}
	return dirs
}

// workOf turns every failure into work, as there is then no proof of the contrary.
func workOf(ctx context.Context, place *Tree, find look, unfetched map[string]error) *checkout.Work {
	var work checkout.Work
	err := fmt.Errorf("%s is being made or removed", place.ID)
	if isReady(place.Node) {
		work, err = find(ctx, place.Node, gitDirsOf(place.boxes()))
	}
	if err != nil {
		work.State, work.Notes = Unreadable, append(work.Notes, err.Error())
	}
	for _, box := range place.boxes() {
		if unfetched[box.ID] == nil {
			continue
		}
		work.Unreadable = append(work.Unreadable, fmt.Sprintf("the box %s on the server %s", box.ID, box.Target))
		if work.State == checkout.NoDiff {
			work.State = Unreadable
		}
	}
	return &work
}

// LookOutside finds the work in worktrees that we did not cut, which makes their
// projects active.
func (e *Engine) LookOutside(ctx context.Context, forest []*Tree) {
	ours, markers := map[string]bool{}, map[string]*Tree{}
	var projects []*Tree
	Walk(forest, func(t *Tree) {
		switch {
		case t.IsWorktree():
			ours[placePath(t.Node)] = true
		case t.Kind == node.Worktree && t.Dir != "":
			root, _ := checkout.RepoRoot(t.Dir)
			markers[root], projects = t, append(projects, t)
		case t.Kind == node.Project:
			projects = append(projects, t)
		}
	})
	for _, project := range projects {
		for _, outside := range e.checkouts().OutsideWork(ctx, project.Dir, func(path string) bool { return ours[path] }) {
			ours[outside.Path] = true // each is shown once
			busy := outside.State != checkout.NoDiff
			if marker := markers[outside.Path]; marker != nil {
				marker.Work, marker.Active = &outside.Work, marker.Active || busy
			} else if busy {
				project.Unmanaged, project.Active = append(project.Unmanaged, outside), true
			}
		}
	}
}

// CheckReviewed refuses trees that hold work which nobody has reviewed.
func (e *Engine) CheckReviewed(ctx context.Context, trees []*Tree) error {
	var busy []string
	first := ""
	for _, t := range slices.Backward(e.LookAtWorktrees(ctx, trees)) {
		if t.HasWork() {
			busy, first = slices.Insert(busy, 0, t.ID+" ("+DescribeWork(t.Work)+")"), t.ID
		}
	}
	if len(busy) == 0 {
		return ctx.Err()
	}
	return fmt.Errorf("unreviewed work in %s\nsee it: dabs worktrees diff %s; keep it: dabs land %[2]s; or add --force to remove it anyway",
		checkout.Some(busy), first)
}

// DescribeWork says what a worktree's state consists of.
func DescribeWork(work *checkout.Work) string {
	parts := []string{work.State}
	if work.Ahead > 0 && work.State == checkout.Unmerged {
		parts = append(parts, fmt.Sprintf("%d commit(s)", work.Ahead))
	}
	if work.Uncommitted {
		parts = append(parts, "uncommitted changes")
	}
	if beyond := work.Beyond(); len(beyond) > 0 {
		parts = append(parts, checkout.Some(beyond))
	}
	return strings.Join(parts, ", ")
}

// placeFiles is what worktrees and copies have in common.
type placeFiles interface {
	Review(ctx context.Context) (*checkout.Review, error)
	TakeTurn(ctx context.Context, note func(string)) (*checkout.Turn, error)
	Fork(ctx context.Context, site checkout.Site) (checkout.Notes, error)
}

// filesOf opens a place, once its boxes' work has come over. It fails if a
// server cannot give that.
func (e *Engine) filesOf(ctx context.Context, place node.Node) (placeFiles, error) {
	nodes, err := e.Nodes.List()
	if err != nil {
		return nil, err
	}
	boxes := slices.DeleteFunc(nodes, func(n node.Node) bool { return n.Kind != node.Box || n.Parent != place.ID })
	if err := e.Targets.fetchAllWork(ctx, boxes); err != nil {
		return nil, err
	}
	for _, n := range boxes {
		Live{Node: n, engine: e}.syncGit(ctx)
	}
	if isOurWorktree(place) {
		w, err := e.worktree(place)
		if err != nil {
			return nil, err
		}
		w.Boxes = gitDirsOf(boxes)
		return w, nil
	}
	c, err := e.openCopy(place)
	if err != nil {
		return nil, err
	}
	c.Boxes = gitDirsOf(boxes)
	return c, nil
}

func (e *Engine) openCopy(place node.Node) (*checkout.Copy, error) {
	c, err := e.checkouts().OpenCopy(gitDirOf(place))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot tell what %s was copied from: take its files from %s", place.ID, place.Dir), err)
	}
	return c, nil
}
