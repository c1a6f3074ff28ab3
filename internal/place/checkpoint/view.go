package checkpoint

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
)

// A Span picks a part of a place's work by the IDs of checkpoints. Without Since
// it starts where the work does, and without At it ends now.
type Span struct{ Since, At string }

// A view stands in for a place in a review, which then shows a span of its work. It cannot land.
type view struct {
	place.Derived
	store *Store
	span  Span
}

// View returns the place with a Snapshot that has only a span of its work.
func (s *Store) View(span Span) place.Derived { return view{s.place, s, span} }

type snapshot struct{ contents *place.Contents }

func (s snapshot) Contents() *place.Contents { return s.contents }

func (v view) Snapshot(ctx context.Context, scratch string) (place.Snapshot, error) {
	s := v.store
	to, err := s.stateAt(ctx, v.span.At)
	if err != nil {
		return nil, err
	}
	from, err := s.Find(cmp.Or(v.span.Since, firstID))
	if err != nil {
		return nil, err
	}
	r, err := s.reader(scratch)
	if err != nil {
		return nil, err
	}
	w, isWorktree := s.source.(*worktreeSource)
	var c *place.Contents
	switch {
	case !isWorktree:
		c = &place.Contents{Git: r.WithTree(r.Dir), Onto: s.place.Info().Origin, Tree: to.Tree}
		c.Base, err = hideUnsaved(ctx, r.Repo, from.State, to)
	case v.span.Since == "":
		from = Checkpoint{}
		c, err = s.asItWouldLand(ctx, w, r, to, scratch)
	default:
		c, err = s.compare(ctx, w, r, from.State, to, scratch)
	}
	if err != nil {
		return nil, err
	}
	if leftOut := slices.Compact(slices.Sorted(slices.Values(slices.Concat(from.LeftOut, to.LeftOut)))); len(leftOut) > 0 {
		c.Notes.Add("not saved, and so not compared: %s", place.FirstFew(leftOut))
	}
	c.Work.State = place.NoDiff // whatever else the place holds is no part of a span
	return snapshot{c}, nil
}

// stateAt returns what a checkpoint holds, or without an ID the place as it is now.
func (s *Store) stateAt(ctx context.Context, id string) (State, error) {
	now, err := s.captureToCompare(ctx)
	if err != nil || id == "" {
		return now.State, err
	}
	c, err := s.Find(id)
	return c.State, err
}

// compare is asItWouldLand for the later of two states, limited to what is new in it.
func (s *Store) compare(ctx context.Context, w *worktreeSource, r gitrepo.Scratch, from, to State, scratch string) (c *place.Contents, err error) {
	if from.Tree, err = hideUnsaved(ctx, r.Repo, from, to); err != nil {
		return nil, err
	}
	if c, err = s.asItWouldLand(ctx, w, r, to, scratch); err != nil {
		return nil, err
	}
	// Both sides leave the same files as they are committed.
	from.Unsaved = to.Unsaved
	older, err := pastOf(ctx, r, from, filepath.Join(scratch, "earlier"))
	if err != nil {
		return nil, err
	}
	since := &place.Earlier{}
	if since.Tree, err = older.Store(ctx, *c.Origin); err != nil {
		return nil, err
	}
	since.Fork, since.LaterFork = forkOf(ctx, c, from), forkOf(ctx, c, to)
	// After a landing the base has the work's own commits, which must still be shown.
	if since.LaterFork == w.Landed {
		since.LaterFork = since.Fork
	}
	c.Since = since
	return c, nil
}

// forkOf returns the newest commit of the base that a state has, or is merging. Without one it is the base.
func forkOf(ctx context.Context, c *place.Contents, state State) string {
	fork, _ := c.Git.Run(ctx, strings.Fields("merge-base "+c.Base+" "+state.StandsOn()+" "+state.Merging)...)
	return cmp.Or(fork, c.Base)
}

// hideUnsaved returns the older tree with the newer one's entry for each file that one
// of the two has not saved, which would otherwise look added or deleted.
func hideUnsaved(ctx context.Context, g git.Repo, from, to State) (string, error) {
	unsaved, err := readUnsaved(ctx, g, from, to)
	if err != nil {
		return "", err
	}
	differences, err := g.Differences(ctx, from.Tree, to.Tree)
	if err != nil {
		return "", err
	}
	hidden := map[string]git.Entry{}
	for _, d := range differences {
		if unsaved.covers(d.Path) {
			hidden[d.Path] = d.New
		}
	}
	if len(hidden) == 0 {
		return from.Tree, nil
	}
	return g.TreeWith(ctx, from.Tree, hidden)
}

// An unsavedSet has the paths of files, and of folders with a final slash.
type unsavedSet map[string]bool

func readUnsaved(ctx context.Context, g git.Repo, states ...State) (unsavedSet, error) {
	set := unsavedSet{}
	for _, state := range states {
		list, err := g.Blob(ctx, state.Unsaved)
		if err != nil {
			return nil, err
		}
		for _, path := range git.SplitFields(list) {
			set[path] = true
		}
	}
	return set, nil
}

// covers reports whether the set has a file, or a folder above it.
func (set unsavedSet) covers(path string) bool {
	for folder := filepath.Dir(path); folder != "."; folder = filepath.Dir(folder) {
		if set[folder+"/"] {
			return true
		}
	}
	return set[path]
}

// asItWouldLand gives a state's files the form in which Git would commit them.
func (s *Store) asItWouldLand(ctx context.Context, w *worktreeSource, r gitrepo.Scratch, at State, scratch string) (*place.Contents, error) {
	past, err := pastOf(ctx, r, at, filepath.Join(scratch, "files"))
	if err != nil {
		return nil, err
	}
	return w.ContentsOf(ctx, past, scratch, s.gitDir())
}

// pastOf writes those of a state's files that are not as its commit has them into a new folder.
func pastOf(ctx context.Context, r gitrepo.Scratch, at State, dir string) (worktree.Past, error) {
	past := worktree.Past{Commit: at.StandsOn(), Dir: dir}
	unsaved, err := readUnsaved(ctx, r.Repo, at)
	if err != nil {
		return past, err
	}
	differences, err := r.Differences(ctx, past.Commit, at.Tree)
	if err != nil {
		return past, err
	}
	files := map[string]git.Entry{}
	for _, d := range differences {
		if !unsaved.covers(d.Path) && (d.Old.Mode != git.Submodule || d.New.Mode != git.Absent) {
			files[d.Path], past.Paths = d.New, append(past.Paths, d.Path)
		}
	}
	return past, r.WithTree(r.Dir).WriteEntries(ctx, files, dir)
}
