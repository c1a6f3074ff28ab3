package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/place"
	"paddock/internal/place/access"
	"paddock/internal/place/catalog"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// placing is the part of a Plan that concerns places.
type placing struct {
	// on is an existing place that the box stands on.
	on *node.Node
	// Made are the places that the plan has made.
	Made []node.Node
}

// sourcePlace is the part of a source that concerns places.
type sourcePlace struct {
	at recipe.HostPath
	// bound says that the source shows the plan's existing place.
	bound bool
}

func (s source) isPlace() bool    { return s.kind == recipe.Copy || s.kind == recipe.Worktree }
func (s source) makesPlace() bool { return s.isPlace() && !s.bound }

// placeKind is the kind of node that a copy or worktree source makes.
func (s source) placeKind() node.Kind {
	if s.kind == recipe.Copy {
		return node.Workdir
	}
	return node.Worktree
}

// resolveAt works out where a copy or worktree goes.
func (s *source) resolveAt(base string) (err error) {
	s.at = defaultAt(s.placeKind())
	if s.At != "" {
		s.at, err = recipe.ExpandHostPath(s.At, base)
	}
	return err
}

func defaultAt(kind node.Kind) recipe.HostPath {
	if kind == node.Workdir {
		return recipe.HostPath{Space: string(node.Held), Path: "work"}
	}
	return recipe.HostPath{Space: string(node.Held), Path: "worktree"}
}

func (e *Engine) checkouts() gitrepo.Store { return gitrepo.Store{Dir: e.Dir} }

func (e *Engine) tell(notes place.Notes) {
	for _, note := range notes {
		e.Note(note)
	}
}

// checkPlaces works out where a plan's places come from and go, and refuses
// those that cannot be.
func (e *Engine) checkPlaces(p *Plan) error {
	if err := e.bindPlace(p); err != nil {
		return p.fault(p.Position, err)
	}
	places := 0
	for _, s := range p.sources {
		if err := e.checkPlace(p, s); err != nil {
			return p.fault(s.Position, err)
		} else if s.isPlace() {
			places++
		}
	}
	var err error
	switch {
	case !p.HasBox() && places == 0:
		err = errors.New("it has no image and makes no copy or worktree, so it would do nothing")
	case p.HasBox() && places > 1:
		err = errors.New("a box stands on one place, and this has several copy or worktree sources: keep one")
	case !p.HasBox() && places > 1 && p.Options.Name != "":
		err = errors.New("--name names one node, and this makes several places")
	case p.on == nil && state.Within(p.Base, e.Dir):
		err = errInsideState(p.Base)
	}
	if err != nil {
		return p.fault(p.Position, err)
	}
	return nil
}

func errInsideState(dir string) error {
	return fmt.Errorf("%s is inside dabs's own state, where no project, worktree or copy is made: run this from the project, or use dabs fork", dir)
}

// bindPlace puts the box on the place that was asked for, or that we are in.
func (e *Engine) bindPlace(p *Plan) error {
	cwd, err := Cwd()
	if err != nil {
		return err
	}
	if p.Options.On != "" {
		place, err := e.PlaceOf(p.Options.On)
		if err != nil {
			return err
		}
		p.on = &place
	} else if p.HasBox() {
		p.on = e.worktreeAround(cwd)
	}
	if p.on == nil {
		return nil
	} else if !p.HasBox() {
		return errors.New("it has no image, so there is no box to put on a worktree")
	}
	used := false
	for i, s := range p.sources {
		here := s.origin.Space == "" && (s.origin.Path == p.Base || (s.origin.Path == cwd && p.Options.On != ""))
		switch {
		case s.kind == recipe.Worktree, s.kind == recipe.Mount && here, s.kind == recipe.Copy && p.on.Kind == node.Workdir:
			p.sources[i].bound, used = true, true
		case s.kind == recipe.Copy && here:
			p.sources[i].origin.Path, used = placePath(*p.on), true
		}
	}
	if !used && p.Options.On != "" {
		return fmt.Errorf("it has no worktree source and no mount or copy of this directory, so %s has nowhere to go", p.on.ID)
	}
	return nil
}

// worktreeAround returns the node of the checkout that holds dir, if we cut it.
func (e *Engine) worktreeAround(dir string) *node.Node {
	id, inState := strings.CutPrefix(dir, e.Nodes.Dir+"/")
	id, _, _ = strings.Cut(id, "/")
	if !inState {
		id = record.NodeAround(e.checkouts(), dir)
	}
	if n, err := e.Nodes.Get(id); err == nil && isOurWorktree(n) && state.Within(dir, placePath(n)) {
		return &n
	}
	return nil
}

func (e *Engine) checkPlace(p *Plan, s source) (err error) {
	switch {
	case len(s.Exclude) > 0 && s.kind != recipe.Copy:
		return fmt.Errorf("exclude cannot be enforced on a %s source: use copy: instead", s.kind)
	case s.At != "" && !s.isPlace():
		return fmt.Errorf("at says where a copy or worktree goes, and this is a %s source", s.kind)
	case !s.makesPlace():
		return nil
	case s.origin.Space != "":
		return fmt.Errorf("a %s cannot come from a node's space: mount it instead", s.kind)
	case p.on == nil && state.Within(s.origin.Path, e.Nodes.Dir):
		return errInsideState(s.origin.Path)
	}
	if strings.Contains(s.at.Path+"/", "/.git/") {
		return fmt.Errorf("at: %s lies in a Git directory: choose another", s.At)
	} else if err := s.checkOrigin(s.origin.Path); err != nil {
		return err
	}
	_, err = e.planPlace(context.Background(), s)
	return err
}

// planPlace checks that the place of a source can be made, and changes nothing.
func (e *Engine) planPlace(ctx context.Context, s source) (place.Planned, error) {
	if s.kind == recipe.Worktree {
		return worktree.Plan(ctx, e.checkouts(), s.origin.Path)
	}
	destination := s.at.Path
	if s.at.Space != "" {
		destination = e.Nodes.Dir
	}
	return dircopy.Plan(e.checkouts(), s.origin.Path, destination, s.Exclude)
}

// placeFor makes the plan's places, and returns the node that its box stands on.
func (e *Engine) placeFor(ctx context.Context, p *Plan) (place node.Node, err error) {
	if p.on != nil || slices.ContainsFunc(p.sources, source.makesPlace) {
		e.finishRemovals()
	}
	if p.on == nil {
		place, err = e.projectAt(p.Base)
	} else if place = *p.on; isOurWorktree(place) {
		var w *worktree.Worktree
		if w, err = e.worktree(place); err == nil {
			err = w.Check(ctx)
		}
	}
	if err != nil {
		return place, err
	}
	parent := place
	for _, s := range p.sources {
		if !s.makesPlace() {
			continue
		}
		if place, err = e.placeFrom(ctx, p, s, parent); err != nil {
			return place, errors.Join(p.fault(s.Position, err), e.unmake(p.Made...))
		}
		p.Made = append(p.Made, place)
	}
	return place, nil
}

// MakePlaces carries out a checked plan that has no box.
func (e *Engine) MakePlaces(ctx context.Context, p *Plan) error {
	if err := e.admit(p); err != nil {
		return err
	}
	_, err := e.placeFor(ctx, p)
	return err
}

func (e *Engine) placeFrom(ctx context.Context, p *Plan, s source, parent node.Node) (node.Node, error) {
	spec, err := json.Marshal(p.Recipe)
	if err != nil {
		return parent, err
	}
	record, name := node.Record{Parent: parent.ID, Recipe: p.Name, RecipeSpec: spec}, ""
	if !p.HasBox() {
		name = p.Options.Name
	}
	planned, err := e.planPlace(ctx, s)
	if err != nil {
		return parent, err
	}
	return e.makePlace(ctx, newPlaceRecord(record, s.placeKind(), name, planned.Info().Origin), s.at, parent, planned.Make)
}

// A placeRecord is a new place's record, and whether the user chose its id.
type placeRecord struct {
	node.Record
	chosen bool
}

// newPlaceRecord completes the record of a place from origin. An empty name makes one up.
func newPlaceRecord(record node.Record, kind node.Kind, name, origin string) placeRecord {
	record.Kind, record.ID = kind, cmp.Or(name, node.NewID(filepath.Base(origin)))
	if kind == node.Worktree {
		branch := "dabs/" + cmp.Or(name, record.ID[strings.LastIndex(record.ID, "-")+1:])
		record.Worktree = &node.WorktreeRecord{Branch: branch, Repo: origin}
	}
	return placeRecord{record, name != ""}
}

// makePlace records a place, then fills it. Until it is marked as ready, a
// crash leaves it for the next command to clear away.
func (e *Engine) makePlace(ctx context.Context, record placeRecord, at recipe.HostPath, parent node.Node,
	fill func(context.Context, place.Layout) (place.Notes, error),
) (_ node.Node, err error) {
	record.Dir = at.Path
	if at.OfParent {
		record.Dir, err = locate(at, parent, parent)
	} else if at.Space != "" {
		record.Dir = filepath.Join(e.Nodes.Folder(record.ID), at.Space, at.Path)
	}
	if err != nil {
		return parent, err
	}
	n, err := e.claim(record.Record, record.chosen)
	if err != nil {
		return parent, err
	}
	defer n.Unlock()
	var notes place.Notes
	if err = n.MakeSpaces(); err == nil {
		notes, err = fill(ctx, layoutOf(n.Node))
	}
	if err == nil {
		err = ctx.Err()
	}
	if err == nil {
		err = markReady(n.Node)
	}
	if err != nil {
		_, cleanup := e.removeLocked(n, Consent{Held: true, Volume: true, Purge: true})
		return parent, errors.Join(err, cleanup)
	}
	e.tell(notes)
	return n.Node, nil
}

// unmake removes new places that no box came to stand on.
func (e *Engine) unmake(places ...node.Node) (failures error) {
	for _, place := range places {
		_, err := e.remove(catalog.NewBatch(e.checkouts()), place, Consent{Held: true, Volume: true, Purge: true})
		failures = errors.Join(failures, err)
	}
	return failures
}

// projectAt returns the one node of a directory, and records it if it is new.
func (e *Engine) projectAt(dir string) (node.Node, error) {
	record := node.Record{ID: node.ProjectID(dir), Kind: node.Project, Dir: dir}
	for {
		project, err := e.Nodes.Get(record.ID)
		if err == nil {
			// Even a damaged one keeps its spaces, and its children stay listed.
			return project, nil
		}
		if root, ok := gitrepo.Root(dir); ok && gitrepo.IsLinkedWorktree(root) {
			record.Kind = node.Worktree
		}
		created, err := e.Nodes.Create(record)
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

// isOurWorktree tells a checkout that we cut from a marker of the user's own.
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

func (e *Engine) worktree(n node.Node) (*worktree.Worktree, error) {
	return worktree.Open(e.checkouts(), layoutOf(n), n.Worktree.Repo)
}

// PlaceOf returns the copy or worktree that a handle names, or that its box stands on.
func (e *Engine) PlaceOf(handle string) (node.Node, error) {
	n, err := e.Nodes.Find(handle)
	if err != nil {
		return n, err
	}
	place := n
	if n.Kind == node.Box {
		place, _ = e.Nodes.Get(n.Parent)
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
