package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Work asks Git about everything that would go with the worktree. It believes no cache.
func (w *Worktree) Work(ctx context.Context) (place.Work, error) {
	own, parent, err := w.OpenRepos(ctx)
	if err != nil {
		return place.Work{}, err
	}
	notes, err := w.Sync(ctx)
	if err != nil {
		return place.Work{Notes: notes}, err
	}
	work, _, err := w.inspect(ctx, own, parent)
	work.Notes = notes
	return work, err
}

// Glance is Work for a listing, on a worktree from Read. It syncs nothing, so a
// box's newest commits may show as work on another ref. While nothing has changed,
// it repeats that there is work without running Git. That there is none, it always
// asks anew.
func (w *Worktree) Glance(ctx context.Context) (place.Work, error) {
	own, parent, err := w.OpenRepos(ctx)
	if err != nil {
		return place.Work{}, err
	}
	cache := gitrepo.ListingCache[place.Work]{
		Path: w.Store.CachePath(w.Tree, "work"), Repo: own,
		Key:     fmt.Sprint(w.bases(ctx, parent), w.LandedAs, own.Ref(ctx, w.Ref())),
		Folders: []string{filepath.Join(w.GitDir, "modules"), filepath.Join(w.PrivateDir(), gitrepo.BoxGitName, "refs")},
		// The cache cannot tell when work on other refs or in nested repositories is gone.
		Skip: func(work place.Work) bool { return work.State == place.NoDiff || len(work.Beyond()) > 0 },
	}
	work, err := cache.Get(ctx, func() (place.Work, gitrepo.Status, error) { return w.inspect(ctx, own, parent) })
	work.Branch = w.Branch
	return work, err
}

// inspect returns the work, and the status of the worktree's own files.
func (w *Worktree) inspect(ctx context.Context, own, parent gitrepo.Repo) (place.Work, gitrepo.Status, error) {
	bases := w.bases(ctx, parent)
	work, unmerged, err := w.history(ctx, own, bases)
	if err != nil {
		return place.Work{}, gitrepo.Status{}, err
	}
	f, err := w.newFinder(ctx, own, bases)
	if err != nil {
		return place.Work{}, gitrepo.Status{}, err
	}
	defer f.Close()
	found, err := f.Find(ctx)
	current, looked := f.Statuses["."]
	if !looked {
		current.Branch = w.Branch
	}
	work.Branch, work.Signal, work.Ignored = w.Branch, current.Signal(), current.Ignored
	work.Summarize(found, unmerged)
	return work, current, err
}

// newFinder returns a finder for the worktree, which also knows the Git directories
// that go with it and lie outside its tree.
func (w *Worktree) newFinder(ctx context.Context, own gitrepo.Repo, bases []string) (*finder.Finder, error) {
	f := finder.New(w.Store, w.Tree)
	f.AlsoGoing, f.UsersRepository, f.SurvivorsOf = []string{w.GitDir}, w.Common, finder.Counterparts(ctx, w.Store, w.Origin)
	if filetree.IsRealDir(w.Tree) {
		f.Trees["."], f.Untouched = own.WholeStatus, w.Given.Untouched(w.Tree)
	} else {
		// It may have been moved, or lie on a disk that is not mounted.
		f.Root, f.Unreadable = "", []string{w.Tree + " (the checkout is gone)"}
	}
	isLanded := func(ctx context.Context, g git.Repo, tip finder.Tip) (bool, error) {
		return w.isLanded(ctx, g, tip.Commit, bases, nil)
	}
	// HEAD is left out here, since history judges it.
	head := finder.Tip{Label: finder.DetachedLabel, Commit: own.Head(ctx)}
	f.GitDirs = append(f.GitDirs, &finder.GitDir{
		Name: ".", Root: w.GitDir, Path: ".", Trusted: true, IsTop: true, Survivors: []string{w.Common},
		Given: []finder.Tip{head}, IsLanded: isLanded,
	})
	for _, sub := range w.Submodules {
		w.addSubmodule(f, sub)
	}
	privates, err := privategit.GitDirsIn(w.Tree, w.Boxes, w.PrivateDir())
	for _, h := range privates {
		if h.Name == "." {
			h.IsTop, h.IsLanded = true, isLanded
		}
		f.GitDirs = append(f.GitDirs, h)
	}
	return f, err
}

func (w *Worktree) addSubmodule(f *finder.Finder, sub record.Submodule) {
	l := w.submoduleAt(sub.Path)
	if !filetree.Exists(l.GitDir) {
		return
	}
	f.GitDirs = append(f.GitDirs, &finder.GitDir{Name: sub.Path, Root: l.GitDir, Path: ".", Trusted: true, Safe: []string{sub.Start}})
	if pointer, _ := gitrepo.ReadPointer(l.Tree, ".git", "gitdir: "); pointer != l.GitDir || state.RealPathOrSame(l.Tree) != l.Tree {
		return
	}
	f.Trees[sub.Path] = func(ctx context.Context) (gitrepo.Status, error) {
		clone, err := w.Store.Open(ctx, l)
		if err != nil {
			return gitrepo.Status{}, err
		}
		return clone.WholeStatus(ctx)
	}
}

// target returns the branch that work lands on: the one that it was made from,
// or failing that the one that the origin is on now, if any.
func (w *Worktree) target(ctx context.Context, parent gitrepo.Repo) (commit, ref string) {
	if w.Base != "" {
		if commit = parent.Ref(ctx, w.Base); commit != "" {
			return commit, w.Base
		}
	}
	return parent.Tip(ctx)
}

// bases lists the commits on which work counts as landed: the target, and the
// branch that the user is on, into which they may have merged it.
func (w *Worktree) bases(ctx context.Context, parent gitrepo.Repo) []string {
	base, _ := w.target(ctx, parent)
	current, _ := parent.Tip(ctx)
	return slices.Compact(slices.DeleteFunc([]string{base, current}, func(commit string) bool { return commit == "" }))
}

// history judges the worktree's HEAD and branch. It fills in Ahead and OtherRefs.
func (w *Worktree) history(ctx context.Context, own gitrepo.Repo, bases []string) (work place.Work, unmerged bool, err error) {
	tip, ref := own.Tip(ctx)
	work.Ahead, unmerged, err = w.judge(ctx, own, tip, bases)
	if err != nil || ref == w.Ref() || w.Branch == "" {
		return work, unmerged, err
	}
	_, branchUnmerged, err := w.judge(ctx, own, own.Ref(ctx, w.Ref()), bases)
	if branchUnmerged {
		work.OtherRefs = []string{finder.Describe(w.Branch)}
	}
	return work, unmerged || branchUnmerged, err
}

// judge counts the commits up to tip that the bases lack, and says whether they
// hold a change that has not landed in some other way.
func (w *Worktree) judge(ctx context.Context, own gitrepo.Repo, tip string, bases []string) (ahead int, unmerged bool, err error) {
	if tip == "" || slices.Contains(bases, tip) {
		return 0, false, nil
	}
	args := append([]string{"rev-list", "--count", tip, "--not"}, bases...)
	if tip == w.Start {
		// The commits are the user's own, and at risk only if nothing but worktrees has them.
		args = append(args, "--exclude=dabs/*", "--branches", "--tags", "--remotes")
	}
	text, err := own.Bare().Run(ctx, args...)
	if err != nil {
		return 0, true, err
	}
	if ahead, err = strconv.Atoi(text); err != nil || ahead == 0 {
		return 0, err != nil, err
	}
	scratch, err := own.Scratch()
	if err != nil {
		return ahead, true, err
	}
	defer scratch.Close()
	landed, err := w.isLanded(ctx, scratch.Repo, tip, bases, func() []string { return w.formerTips(ctx, own) })
	return ahead, !landed, err
}

// formerTips lists where the branch has stood, as far as its reflog goes.
func (w *Worktree) formerTips(ctx context.Context, own gitrepo.Repo) []string {
	if w.Branch == "" {
		return nil
	}
	return append(gitrepo.ReflogOf(ctx, own, w.Ref()), git.ObjectIDsIn(w.Landed)...)
}
