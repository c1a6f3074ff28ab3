package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/place"
	"paddock/internal/place/catalog"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/parallel"
	"paddock/internal/sys/state"
)

// Unreadable is the state of a worktree whose work cannot be judged.
const Unreadable = "unreadable"

// IsWorktree reports whether the node is a worktree that we made.
func (t *Tree) IsWorktree() bool { return isOurWorktree(t.Node) }

// HasWork reports whether removing the node would take work that nobody has
// reviewed. LookAtPlaces must have run, or for a worktree LookAtWorktrees.
func (t *Tree) HasWork() bool {
	return t.Work != nil && ownsFiles(t.Node) && t.Work.State != place.NoDiff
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
type look func(ctx context.Context, n node.Node, boxes []string) (place.Work, error)

// LookAtWorktrees fills in the Work of our worktrees by asking Git, and returns those.
func (pl *Places) LookAtWorktrees(ctx context.Context, trees []*Tree) []*Tree {
	return pl.lookAt(ctx, trees, isOurWorktree, pl.findWork, fetch)
}

// GlanceAtWorktrees is LookAtWorktrees for a listing. It fetches, syncs and mends
// nothing, and may take from a cache that there is work.
func (pl *Places) GlanceAtWorktrees(ctx context.Context, trees []*Tree) []*Tree {
	return pl.lookAt(ctx, trees, isOurWorktree, pl.glance, askOnly)
}

func (pl *Places) glance(ctx context.Context, n node.Node, boxes []string) (place.Work, error) {
	w, err := worktree.Read(pl.git, layoutOf(n), n.Worktree.Repo)
	if err != nil {
		return place.Work{}, err
	}
	w.Boxes = boxes
	return w.Glance(ctx)
}

// LookAtPlaces is LookAtWorktrees for copies too.
func (pl *Places) LookAtPlaces(ctx context.Context, trees []*Tree) {
	pl.lookAt(ctx, trees, ownsFiles, pl.findWork, fetch)
}

// lookAt returns the wanted places. It leaves alone those whose Work is filled in.
func (pl *Places) lookAt(ctx context.Context, trees []*Tree, wanted func(node.Node) bool, find look, fromServers transfer) []*Tree {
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
	unfetched := pl.targets.fetchWork(ctx, boxes, fromServers)
	parallel.For(len(pending), 1, func(i int) { pending[i].Work = workOf(ctx, pending[i], find, unfetched) })
	for _, t := range pending {
		pl.note.each(t.Work.Notes)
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
func workOf(ctx context.Context, t *Tree, find look, unfetched map[string]error) *place.Work {
	var work place.Work
	err := fmt.Errorf("%s is half made or half removed; unless a command is still at work on it, run: dabs doctor", t.ID)
	if isReady(t.Node) {
		work, err = find(ctx, t.Node, gitDirsOf(t.boxes()))
	}
	if err != nil {
		work.State, work.Notes = Unreadable, append(work.Notes, err.Error())
	}
	for _, box := range t.boxes() {
		where, state := fmt.Sprintf("the box %s on the server %s", box.ID, box.Target), work.State
		if err := unfetched[box.ID]; errors.Is(err, errNotFetched) {
			work.Nested, state = append(work.Nested, "unfetched changes in "+where), place.HasWork
		} else if err != nil {
			work.Unreadable, state = append(work.Unreadable, where), Unreadable
		}
		if work.State == place.NoDiff {
			work.State = state
		}
	}
	return &work
}

// LookOutside finds the work in worktrees that we did not make, which makes their
// projects active.
func (pl *Places) LookOutside(ctx context.Context, forest []*Tree) {
	ours, markers := map[string]bool{}, map[string]*Tree{}
	var projects []*Tree
	Walk(forest, func(t *Tree) {
		switch {
		case t.IsWorktree():
			ours[placePath(t.Node)] = true
		case t.Kind == node.Worktree && t.Dir != "":
			root, _ := gitrepo.Root(t.Dir)
			markers[root], projects = t, append(projects, t)
		case t.Kind == node.Project:
			projects = append(projects, t)
		}
	})
	for _, project := range projects {
		for _, outside := range worktree.ListUnmanaged(ctx, pl.git, project.Dir, func(path string) bool { return ours[path] }) {
			ours[outside.Path] = true // each is shown once
			busy := outside.State != place.NoDiff
			if marker := markers[outside.Path]; marker != nil {
				marker.Work, marker.Active = &outside.Work, marker.Active || busy
			} else if busy {
				project.Unmanaged, project.Active = append(project.Unmanaged, outside), true
			}
		}
	}
}

// CheckReviewed refuses trees that hold work which nobody has reviewed.
func (pl *Places) CheckReviewed(ctx context.Context, trees []*Tree) error {
	var busy []string
	first := ""
	for _, t := range pl.LookAtWorktrees(ctx, trees) {
		if t.HasWork() {
			first = cmp.Or(first, t.ID)
			busy = append(busy, t.ID+" ("+DescribeWork(t.Work)+")")
		}
	}
	if len(busy) == 0 {
		return ctx.Err()
	}
	return fmt.Errorf("unreviewed work in %s\nsee it: dabs worktrees diff %s; keep it: dabs land %[2]s; or add --force to remove it anyway",
		place.FirstFew(busy), first)
}

// DescribeWork says what a worktree's state consists of.
func DescribeWork(work *place.Work) string {
	parts := []string{work.State}
	if work.Ahead > 0 && work.State == place.Unmerged {
		parts = append(parts, fmt.Sprintf("%d commit(s)", work.Ahead))
	}
	if work.Uncommitted {
		parts = append(parts, "uncommitted changes")
	}
	if beyond := work.Beyond(); len(beyond) > 0 {
		parts = append(parts, place.FirstFew(beyond))
	}
	return strings.Join(parts, ", ")
}

// filesOf opens a place, once its boxes' work has come over. It fails if a
// server cannot give that.
func (pl *Places) filesOf(ctx context.Context, n node.Node) (place.Derived, error) {
	boxes, err := pl.boxesOn(n)
	if err != nil {
		return nil, err
	}
	if err := pl.targets.fetchAllWork(ctx, boxes); err != nil {
		return nil, err
	}
	for _, box := range boxes {
		pl.boxes.syncGit(ctx, box)
	}
	return pl.openPlace(n, gitDirsOf(boxes))
}

func (pl *Places) boxesOn(n node.Node) ([]node.Node, error) {
	nodes, err := pl.nodes.List()
	return slices.DeleteFunc(nodes, func(box node.Node) bool { return box.Kind != node.Box || box.Parent != n.ID }), err
}

// openPlace opens the copy or worktree of a node, given the folders of its boxes.
func (pl *Places) openPlace(n node.Node, boxes []string) (place.Derived, error) {
	if isOurWorktree(n) {
		w, err := pl.worktree(n)
		if err != nil {
			return nil, err
		}
		w.Boxes = boxes
		return w, nil
	}
	opened, err := catalog.Open(pl.git, gitDirOf(n), boxes...)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot tell what %s was copied from: take its files from %s", n.ID, n.Dir), err)
	}
	return opened, nil
}

func (pl *Places) findWork(ctx context.Context, n node.Node, boxes []string) (place.Work, error) {
	opened, err := pl.openPlace(n, boxes)
	if err != nil {
		return place.Work{}, err
	}
	return opened.Work(ctx)
}
