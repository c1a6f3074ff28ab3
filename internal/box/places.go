package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/place"
	"paddock/internal/place/access"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Places finds the worktrees and copies that exist, and the work in them.
type Places struct {
	nodes   node.Store
	git     gitrepo.Store
	targets *Targets
	trust   *Trust
	boxes   *Boxes
	note    notifier
}

// worktreeAround returns the node of the checkout that holds dir, if we made it.
func (pl *Places) worktreeAround(dir string) *node.Node {
	id, inState := strings.CutPrefix(dir, pl.nodes.Dir+"/")
	id, _, _ = strings.Cut(id, "/")
	if !inState {
		id = record.NodeAround(pl.git, dir)
	}
	if n, err := pl.nodes.Get(id); err == nil && isOurWorktree(n) && state.Within(dir, placePath(n)) {
		return &n
	}
	return nil
}

// planPlace checks that the place of a source can be made, and changes nothing.
func (pl *Places) planPlace(ctx context.Context, s plan.Source, task *plan.Task) (place.Planned, error) {
	if s.Kind == recipe.Worktree {
		planned, err := worktree.Plan(ctx, pl.git, s.Host.Path)
		if err != nil {
			return nil, err
		}
		planned.UsesNextTree = true
		if task == nil {
			return planned, nil
		}
		return planned, planned.Choose(ctx, task.From, task.Branch)
	}
	destination := s.Destination.Path
	if s.Destination.Space != "" {
		destination = pl.nodes.Dir
	}
	return dircopy.Plan(pl.git, s.Host.Path, destination, s.Exclude)
}

// projectAt returns the one node of a directory, and records it if it is new.
func projectAt(nodes node.Store, dir string) (node.Node, error) {
	record := node.Record{ID: node.ProjectID(dir), Kind: node.Project, Dir: dir}
	for {
		project, err := nodes.Get(record.ID)
		if err == nil {
			// Even a damaged one keeps its spaces, and its children stay listed.
			return project, nil
		}
		if root, ok := gitrepo.Root(dir); ok && gitrepo.IsLinkedWorktree(root) {
			record.Kind = node.Worktree
		}
		created, err := nodes.Create(record)
		if err == nil {
			defer created.Unlock()
			return created.Node, created.MakeSpaces()
		} else if !errors.Is(err, node.ErrTaken) {
			return project, err
		}
	}
}

func gitDirOf(n node.Node) string  { return filepath.Join(n.Folder, access.DirName) }
func readyPath(n node.Node) string { return filepath.Join(gitDirOf(n), "ready") }

func markReady(n node.Node) error {
	if err := os.MkdirAll(gitDirOf(n), state.DirMode); err != nil {
		return err
	}
	return os.WriteFile(readyPath(n), nil, state.FileMode)
}

// isReady is false for a place that is half made or half removed.
func isReady(n node.Node) bool {
	_, err := os.Lstat(readyPath(n))
	return n.AlwaysReady || !filetree.Absent(err)
}

// isOurWorktree is false for a node that only stands for a linked worktree of the user's own.
func isOurWorktree(n node.Node) bool {
	return n.Kind == node.Worktree && n.Worktree != nil && !n.External
}

// ownsFiles reports whether a node is a copy or a worktree that we made.
func ownsFiles(n node.Node) bool {
	return isOurWorktree(n) || (n.Kind == node.Workdir && !n.External && n.Dir != "")
}

// placePath is where a place's files are, free of links.
func placePath(n node.Node) string { return state.ResolveParents(n.Dir) }

// placeSpace is the space whose rule at removal holds for a place's files.
func placeSpace(n node.Node) node.Space {
	if state.Within(placePath(n), n.Path(node.Volume)) {
		return node.Volume
	}
	return node.Held
}

func layoutOf(n node.Node) place.Layout {
	layout := place.Layout{Node: n.ID, Dir: gitDirOf(n), Path: placePath(n)}
	if n.Worktree != nil {
		layout.Branch = n.Worktree.Branch
	}
	return layout
}

func (pl *Places) worktree(n node.Node) (*worktree.Worktree, error) {
	return worktree.Open(pl.git, layoutOf(n), n.Worktree.Repo)
}

// check makes sure that a box can be put on an existing place.
func (pl *Places) check(ctx context.Context, n node.Node) error {
	if !isOurWorktree(n) {
		return nil
	}
	w, err := pl.worktree(n)
	if err != nil {
		return err
	}
	return w.Check(ctx)
}

// Find returns the copy or worktree that a handle names, or that its box stands on.
func (pl *Places) Find(handle string) (node.Node, error) {
	n, err := pl.nodes.Find(handle)
	if err != nil {
		return n, err
	}
	place := n
	if n.Kind == node.Box {
		place, _ = pl.nodes.Get(n.Parent)
	}
	switch {
	case ownsFiles(place) && !isReady(place):
		return n, fmt.Errorf("%s is being made or removed: see dabs ls", place.ID)
	case ownsFiles(place):
		return place, nil
	case n.Kind == node.Box:
		return n, fmt.Errorf("the box %s stands on no worktree or copy: its changes are already in the folders that it mounts", n.ID)
	}
	return n, fmt.Errorf("%s is not a worktree or copy that dabs made: see dabs ls", n.ID)
}
