package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/state"
)

// holder describes the private directory to a finder of the place at root.
func (p *private) holder(root string) *holder {
	l := p.resolved()
	name, _ := filepath.Rel(root, l.Tree)
	return &holder{
		name: name, root: p.boxGit(), path: ".", keepers: []string{l.Common},
		given: []sideTip{{detachedLabel, p.Head}, {mergeLabel, p.Merging}}, givenRefs: p.lastRefs,
	}
}

// sideTips lists, as far as they can be read, the tips that a box did not get from the host.
func (p *private) sideTips(ctx context.Context) []sideTip {
	h := p.holder(p.Tree)
	h.scratch = p.dir
	defer h.close()
	tips, _ := h.tips(ctx, nil)
	return h.withoutGiven(tips)
}

// privatesIn loads the given private directories, and those that the boxes, named
// by their folders for this package, have for the repositories in a tree.
func privatesIn(tree string, boxes []string, dirs ...string) ([]*private, error) {
	for _, box := range boxes {
		record, err := state.ReadJSON[share](filepath.Join(box, shareName))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot tell what a box has done: %w", err)
		}
		for _, dir := range record.Privates {
			dirs = append(dirs, resolve(dir))
		}
	}
	var found []*private
	for _, dir := range union(dirs, nil) {
		p, err := loadPrivate(dir)
		if errors.Is(err, fs.ErrNotExist) && !exists(filepath.Join(dir, boxGitName, "logs")) {
			continue // no box has committed there
		} else if err != nil {
			return nil, fmt.Errorf("cannot tell what a box has done in %s: %w", dir, err)
		}
		if !p.ReadOnly && state.Within(p.resolved().Tree, tree) {
			found = append(found, p)
		}
	}
	return found, nil
}

// keep puts each tip that the host cannot reach on a new branch, and says so.
func (p *private) keep(ctx context.Context, r repo, tips []sideTip) error {
	all, err := r.refs(ctx)
	if err != nil {
		return err
	}
	if err := p.importObjects(ctx, r, objectsOf(tips), slices.Collect(maps.Values(all))); err != nil {
		return err
	}
	return p.nameKept(ctx, r, tips, "")
}

func objectsOf(tips []sideTip) (ids []string) {
	for _, tip := range tips {
		ids = append(ids, tip.commit)
	}
	return ids
}

// nameKept gives a branch to each of the imported tips that needs one. They come
// from the submodule at a path, unless that is empty.
func (p *private) nameKept(ctx context.Context, r repo, tips []sideTip, submodule string) error {
	for _, tip := range tips {
		commit, err := r.bare().Run(ctx, "rev-list", "-1", tip.commit, "--not", "--branches", "--tags", "--remotes")
		if err != nil {
			return err
		} else if commit == "" {
			continue
		}
		label, what := strings.ReplaceAll(tip.label, " ", "-"), describe(tip.label)
		if submodule != "" {
			label, what = submodule+"-"+label, what+" in its submodule "+submodule
		}
		aside, err := p.setAside(ctx, r, label, commit)
		if err != nil {
			return err
		}
		p.Untold.add("the box's %s is kept as the branch %s", what, aside)
	}
	return nil
}

// keepModule is keep for a submodule that the box added. Its Git directory lies
// in the private one and goes with it, so the repository around takes the commits.
func (p *private) keepModule(ctx context.Context, r repo, module *holder, tips []sideTip) error {
	view, err := module.objects(ctx)
	if err != nil {
		return err
	}
	path := filepath.Join(view.dir, "outgoing")
	if err := r.takeObjects(ctx, view.Repo, path, lines(objectsOf(tips), "")); err != nil {
		return err
	}
	return p.nameKept(ctx, r, tips, module.name)
}

// keepAll saves every commit that only the private directory has.
func (s Store) keepAll(ctx context.Context, p *private) error {
	top := p.holder(p.resolved().Tree)
	top.isTop = true
	f := s.newFinder("")
	f.holders, f.commitsOnly, f.usersRepository = []*holder{top}, true, p.resolved().Common
	defer f.close()
	found, err := f.find(ctx)
	if err != nil {
		return err
	}
	for _, h := range f.holders {
		tips := f.losses[h].tips
		if len(tips) == 0 {
			continue
		}
		r, err := s.open(ctx, p.resolved())
		if err != nil {
			return err
		}
		if h == top {
			err = p.keep(ctx, r, tips)
		} else {
			err = p.keepModule(ctx, r, h, tips)
		}
		if err != nil {
			return err
		}
	}
	if len(found.Unreadable) > 0 {
		return fmt.Errorf("in %s, cannot read %s", p.boxGit(), Some(found.Unreadable))
	}
	return nil
}

// closeLive saves all that a live mount's private directory alone holds.
func (s Store) closeLive(ctx context.Context, p *private) error {
	if p.ReadOnly {
		return nil
	}
	if p.Sparse {
		r, err := s.open(ctx, p.resolved())
		if err == nil {
			err = r.endSparse(ctx)
		}
		if err != nil {
			return fmt.Errorf("bring back the files that the box's sparse checkout took away: %w", err)
		}
	}
	if err := s.keepAll(ctx, p); err != nil {
		return fmt.Errorf("keep the box's other commits: %w", err)
	}
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(p.Own)) {
		if !strings.HasPrefix(name, remotes) {
			dropped = append(dropped, labelOf(name))
		}
	}
	if len(dropped) > 0 {
		p.Untold.add("the box changed these only for itself, and yours are as they were: %s", Some(dropped))
	}
	if exists(filepath.Join(p.boxGit(), "rebase-merge")) || exists(filepath.Join(p.boxGit(), "rebase-apply")) {
		p.Untold.add("the box left a rebase unfinished in %s; the branch is as it was before the rebase, and git switch -f BRANCH goes back to it", p.Tree)
	}
	if linked, _ := p.holder(p.Tree).linked(); len(linked) > 0 {
		p.Untold.add("Git no longer knows the box's linked %s: their commits are kept, and of their uncommitted files those in the box's mounts", Some(linked))
	}
	return nil
}
