package box

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"paddock/internal/checkout"
	"paddock/internal/node"
)

// Unreadable is the state of a worktree whose work cannot be judged.
const Unreadable = "unreadable"

// IsWorktree reports whether the node is a worktree that we cut.
func (t *Tree) IsWorktree() bool { return isOurWorktree(t.Node) }

// HasWork reports whether removing the node would take work that nobody has
// reviewed. LookAtWorktrees must have run.
func (t *Tree) HasWork() bool {
	return t.IsWorktree() && t.Work != nil && t.Work.State != checkout.NoDiff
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

func (e *Engine) workOf(ctx context.Context, n node.Node) *checkout.Work {
	var work checkout.Work
	w, err := e.worktree(n)
	if err == nil && !isReady(n) {
		err = fmt.Errorf("%s is being made or removed", n.ID)
	} else if err == nil {
		work, err = w.Work(ctx)
	}
	if err != nil {
		work.State, work.Notes = Unreadable, append(work.Notes, err.Error())
	}
	return &work
}

// LookAtWorktrees fills in the Work of our worktrees, and returns those.
func (e *Engine) LookAtWorktrees(ctx context.Context, trees []*Tree) (worktrees []*Tree) {
	Walk(trees, func(t *Tree) {
		if t.IsWorktree() {
			worktrees = append(worktrees, t)
		}
	})
	e.fetchWorkOf(ctx, worktrees)
	InParallel(len(worktrees), func(i int) {
		if worktrees[i].Work == nil {
			worktrees[i].Work = e.workOf(ctx, worktrees[i].Node)
		}
	})
	for _, t := range worktrees {
		e.tell(t.Work.Notes)
		t.Work.Notes = nil
	}
	return worktrees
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
	return strings.Join(append(parts, work.Side...), ", ")
}

// A Proposal is a place's work under review. The caller must Close it.
type Proposal struct {
	*checkout.Review
	Place  node.Node
	engine *Engine
}

// Review freezes the work of the place that a handle means.
func (e *Engine) Review(ctx context.Context, handle string) (*Proposal, error) {
	place, err := e.PlaceOf(handle)
	if err != nil {
		return nil, err
	}
	files, err := e.filesOf(ctx, place)
	if err != nil {
		return nil, err
	}
	review, err := files.Review(ctx)
	if err != nil {
		return nil, err
	}
	e.tell(review.Notes)
	return &Proposal{review, place, e}, nil
}

// Land carries out a prepared landing, while nothing else changes the place.
func (p *Proposal) Land(ctx context.Context, landing checkout.Landing) error {
	locked, err := p.engine.Nodes.Lock(p.Place)
	if err != nil {
		return fmt.Errorf("%s was removed in the meantime, so nothing was landed: %w", p.Place.ID, err)
	}
	defer locked.Unlock()
	notes, err := landing(ctx)
	p.engine.tell(notes)
	return err
}

// placeFiles is what worktrees and copies have in common.
type placeFiles interface {
	Review(ctx context.Context) (*checkout.Review, error)
	Fork(ctx context.Context, site checkout.Site) (checkout.Notes, error)
}

// filesOf opens a place, once its boxes' work in submodules has come over.
func (e *Engine) filesOf(ctx context.Context, place node.Node) (placeFiles, error) {
	nodes, err := e.Nodes.List()
	if err != nil {
		return nil, err
	}
	boxes := slices.DeleteFunc(nodes, func(n node.Node) bool { return n.Kind != node.Box || n.Parent != place.ID })
	e.fetchWork(ctx, boxes)
	for _, n := range boxes {
		Live{Node: n, engine: e}.syncGit(ctx)
	}
	if isOurWorktree(place) {
		return e.worktree(place)
	}
	c, err := e.checkouts().OpenCopy(gitDirOf(place))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot tell what %s was copied from: take its files from %s", place.ID, place.Dir), err)
	}
	return c, nil
}
