package privategit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/access"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// forFinder describes the private directory to a finder of the place at root.
func (p *Dir) forFinder(root string) *finder.GitDir {
	l := p.Resolved()
	name, _ := filepath.Rel(root, l.Tree)
	return &finder.GitDir{
		Name: name, Root: p.boxGit(), Path: ".", Survivors: []string{l.Common},
		Given: []finder.Tip{{Label: finder.DetachedLabel, Commit: p.Head}, {Label: finder.MergeLabel, Commit: p.Merging}}, GivenRefs: p.lastRefs,
	}
}

// OwnTips lists, as far as they can be read, the tips that a box did not get from the host.
func (p *Dir) OwnTips(ctx context.Context) []finder.Tip {
	h := p.forFinder(p.Tree)
	h.ScratchDir = p.folder
	defer h.Close()
	tips, _ := h.Tips(ctx, nil)
	return h.WithoutGiven(tips)
}

// GitDirsIn gives a finder the private Git directories for the repositories in a tree: those in
// dirs, and those of the boxes whose folders are given.
func GitDirsIn(tree string, boxes []string, dirs ...string) ([]*finder.GitDir, error) {
	for _, box := range boxes {
		record, err := access.Read(box)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot tell what a box has done: %w", err)
		}
		for _, dir := range record.Privates {
			dirs = append(dirs, state.RealPathOrSame(dir))
		}
	}
	var found []*finder.GitDir
	for _, dir := range place.Union(dirs, nil) {
		p, err := load(dir)
		if errors.Is(err, fs.ErrNotExist) && !filetree.Exists(filepath.Join(dir, gitrepo.BoxGitName, "logs")) {
			continue // no box has committed there
		} else if err != nil {
			return nil, fmt.Errorf("cannot tell what a box has done in %s: %w", dir, err)
		}
		if !p.ReadOnly && state.Within(p.Resolved().Tree, tree) {
			found = append(found, p.forFinder(tree))
		}
	}
	return found, nil
}

// keep puts each tip that no ref of the user's leads to on a new branch, and says so.
func (p *Dir) keep(ctx context.Context, r gitrepo.Repo, tips []finder.Tip) error {
	all, err := r.Refs(ctx)
	if err != nil {
		return err
	}
	if err := p.ImportObjects(ctx, r, finder.ObjectsOf(tips), slices.Collect(maps.Values(all))); err != nil {
		return err
	}
	return p.nameKept(ctx, r, tips, "")
}

// nameKept gives a branch to each of the imported tips that needs one. They come
// from the submodule at a path, unless that is empty.
func (p *Dir) nameKept(ctx context.Context, r gitrepo.Repo, tips []finder.Tip, submodule string) error {
	for _, tip := range tips {
		commit, err := r.Bare().Run(ctx, "rev-list", "-1", tip.Commit, "--not", "--branches", "--tags", "--remotes")
		if err != nil {
			return err
		} else if commit == "" {
			continue
		}
		label, what := strings.ReplaceAll(tip.Label, " ", "-"), finder.Describe(tip.Label)
		if submodule != "" {
			label, what = submodule+"-"+label, what+" in its submodule "+submodule
		}
		aside, err := p.setAside(ctx, r, label, commit)
		if err != nil {
			return err
		}
		p.Pending.Add("the box's %s is kept as the branch %s", what, aside)
	}
	return nil
}

// keepModule is keep for a submodule that the box added. Its Git directory lies
// in the private one and goes with it, so the repository around takes the commits.
func (p *Dir) keepModule(ctx context.Context, r gitrepo.Repo, module *finder.GitDir, tips []finder.Tip) error {
	view, err := module.Objects(ctx)
	if err != nil {
		return err
	}
	path := filepath.Join(view.Dir, "outgoing")
	if err := r.TakeObjects(ctx, view.Repo, path, git.Revisions{Wanted: finder.ObjectsOf(tips)}); err != nil {
		return err
	}
	return p.nameKept(ctx, r, tips, module.Name)
}

// keepAll saves every commit that only the private directory has.
func (p *Dir) keepAll(ctx context.Context, s gitrepo.Store) error {
	top := p.forFinder(p.Resolved().Tree)
	top.IsTop = true
	f := finder.New(s, "")
	f.GitDirs, f.CommitsOnly, f.UsersRepository = []*finder.GitDir{top}, true, p.Resolved().Common
	defer f.Close()
	found, err := f.Find(ctx)
	if err != nil {
		return err
	}
	for _, h := range f.GitDirs {
		tips := h.Lost.Tips
		if len(tips) == 0 {
			continue
		}
		r, err := s.Open(ctx, p.Resolved())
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
		return fmt.Errorf("in %s, cannot read %s", p.boxGit(), place.FirstFew(found.Unreadable))
	}
	return nil
}

// closeLive saves all that a live mount's private directory alone holds.
func (p *Dir) closeLive(ctx context.Context, s gitrepo.Store) error {
	if p.ReadOnly {
		return nil
	}
	if p.Sparse {
		r, err := s.Open(ctx, p.Resolved())
		if err == nil {
			err = endSparse(ctx, r)
		}
		if err != nil {
			return fmt.Errorf("bring back the files that the box's sparse checkout took away: %w", err)
		}
	}
	if err := p.keepAll(ctx, s); err != nil {
		return fmt.Errorf("keep the box's other commits: %w", err)
	}
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(p.BoxOnly)) {
		if !strings.HasPrefix(name, git.Remotes) {
			dropped = append(dropped, finder.LabelOf(name))
		}
	}
	if len(dropped) > 0 {
		p.Pending.Add("the box changed these only for itself, and yours are as they were: %s", place.FirstFew(dropped))
	}
	if filetree.Exists(filepath.Join(p.boxGit(), "rebase-merge")) || filetree.Exists(filepath.Join(p.boxGit(), "rebase-apply")) {
		p.Pending.Add("the box left a rebase unfinished in %s; the branch is as it was before the rebase, and git switch -f BRANCH goes back to it", p.Tree)
	}
	if linked, _ := p.forFinder(p.Tree).Linked(); len(linked) > 0 {
		p.Pending.Add("Git no longer knows the box's linked %s: their commits are kept, and of their uncommitted files those in the box's mounts", place.FirstFew(linked))
	}
	return nil
}
