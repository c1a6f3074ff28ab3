package checkout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
)

// The states of a place. The first that applies wins.
const (
	Unmerged = "unmerged" // it has commits that would be lost with it
	HasWork  = "has work" // it has uncommitted changes, or parts that cannot be read
	NoDiff   = "no-diff"  // Git has shown that it has neither
)

// Work is what a place holds that exists nowhere else.
type Work struct {
	State       string `json:"state"`
	Signal      string `json:"signal"`
	Uncommitted bool   `json:"uncommitted"`
	Ahead       int    `json:"ahead"`
	// Side describes unmerged commits that are not on the branch.
	Side []string `json:"side,omitempty"`
	// Nested describes the work in submodules, nested repositories and linked worktrees.
	Nested     []string `json:"nested,omitempty"`
	Unreadable []string `json:"unreadable,omitempty"`

	// Branch is the worktree's, which the user may have renamed.
	Branch string `json:"-"`
	// Changed are the paths that are uncommitted, or in a copy not yet landed.
	Changed []string `json:"-"`
	Ignored []string `json:"-"`
	Notes   Notes    `json:"-"`
}

// Beyond describes the work that a landing leaves behind.
func (w Work) Beyond() []string {
	beyond := slices.Concat(w.Side, w.Nested)
	for _, path := range w.Unreadable {
		beyond = append(beyond, "cannot read "+path)
	}
	return beyond
}

// settle sums up the findings, and whether the branch itself is unmerged.
func (w *Work) settle(found Findings, unmerged bool) {
	for _, holding := range found.Holdings {
		unmerged = unmerged || len(holding.Refs) > 0
		w.Uncommitted = w.Uncommitted || len(holding.Files) > 0
		if holding.Path == "." {
			w.Side = union(w.Side, holding.Refs)
			for _, line := range holding.Files {
				w.Changed = append(w.Changed, pathIn(line))
			}
			continue
		}
		for _, ref := range holding.Refs {
			w.Nested = append(w.Nested, ref+" in "+holding.Path)
		}
		if len(holding.Files) > 0 {
			w.Nested = append(w.Nested, "uncommitted changes in "+holding.Path)
		}
	}
	w.Unreadable = append(w.Unreadable, found.Unreadable...)
	switch {
	case unmerged:
		w.State = Unmerged
	case w.Uncommitted, len(w.Unreadable) > 0:
		w.State = HasWork
	default:
		w.State = NoDiff
	}
}

// Work asks Git about everything that would go with the worktree. It believes no cache.
func (w *Worktree) Work(ctx context.Context) (Work, error) {
	own, parent, notes, err := w.openSynced(ctx)
	if err != nil {
		return Work{Notes: notes}, err
	}
	work, _, err := w.look(ctx, own, parent)
	work.Notes = notes
	return work, err
}

func (w *Worktree) openSynced(ctx context.Context) (own, parent repo, notes Notes, err error) {
	if own, parent, err = w.open(ctx); err != nil {
		return own, parent, nil, err
	}
	notes, err = w.Sync(ctx)
	return own, parent, notes, err
}

// Glance is Work for a listing. While nothing has changed, it repeats that there
// is work without running Git. That there is none, it always asks anew.
func (w *Worktree) Glance(ctx context.Context) (Work, error) {
	own, parent, notes, err := w.openSynced(ctx)
	if err != nil {
		return Work{Notes: notes}, err
	}
	cache := listingCache{
		path: w.store.cachePath(w.Tree, "work"), repo: own,
		key:     fmt.Sprint(w.bases(ctx, parent), w.LandedAs, own.ref(ctx, w.ref())),
		folders: []string{filepath.Join(w.GitDir, "modules"), filepath.Join(w.privateDir(), boxGitName, "refs")},
	}
	work, err := askCached(ctx, cache, func() (answer[Work], error) {
		work, current, err := w.look(ctx, own, parent)
		// The cache cannot tell when work of the other kinds is gone.
		cacheable := work.State != NoDiff && len(work.Beyond()) == 0
		return answer[Work]{work, current, cacheable}, err
	})
	work.Notes, work.Branch = notes, w.Branch
	return work, err
}

// look returns the work, and the status of the worktree's own files.
func (w *Worktree) look(ctx context.Context, own, parent repo) (Work, status, error) {
	bases := w.bases(ctx, parent)
	past, err := w.history(ctx, own, bases)
	if err != nil {
		return Work{}, status{}, err
	}
	f, err := w.finder(ctx, own, bases)
	if err != nil {
		return Work{}, status{}, err
	}
	defer f.close()
	found, err := f.find(ctx)
	current, looked := f.statuses["."]
	if !looked {
		current.Branch = w.Branch
	}
	work := Work{Branch: w.Branch, Signal: current.signal(), Ignored: current.Ignored, Ahead: past.Ahead, Side: past.Side}
	work.settle(found, past.Unmerged)
	return work, current, err
}

// finder knows the Git directories that go with the worktree and lie outside its tree.
func (w *Worktree) finder(ctx context.Context, own repo, bases []string) (*finder, error) {
	f := w.store.newFinder(w.Tree)
	f.doomed, f.usersRepository, f.keepersOf = []string{w.GitDir}, w.Common, w.store.counterparts(ctx, w.Origin)
	if isRealDir(w.Tree) {
		f.trees["."] = own.wholeStatus
	} else {
		// It may have been moved, or lie on a disk that is not mounted.
		f.root, f.unreadable = "", []string{w.Tree + " (the checkout is gone)"}
	}
	isLanded := func(ctx context.Context, g git.Repo, tip sideTip) (bool, error) {
		return w.isLanded(ctx, g, tip.commit, bases, nil)
	}
	// HEAD is the history's to judge.
	head := sideTip{detachedLabel, own.head(ctx)}
	f.holders = append(f.holders, &holder{
		name: ".", root: w.GitDir, path: ".", trusted: true, isTop: true, keepers: []string{w.Common},
		given: []sideTip{head}, isLanded: isLanded,
	})
	for _, sub := range w.Submodules {
		w.addSubmodule(f, sub)
	}
	privates, err := privatesIn(w.Tree, w.Boxes, w.privateDir())
	for _, p := range privates {
		h := p.holder(w.Tree)
		if h.name == "." {
			h.isTop, h.isLanded = true, isLanded
		}
		f.holders = append(f.holders, h)
	}
	return f, err
}

func (w *Worktree) addSubmodule(f *finder, sub submodule) {
	l := w.submoduleAt(sub.Path)
	if !exists(l.GitDir) {
		return
	}
	f.holders = append(f.holders, &holder{name: sub.Path, root: l.GitDir, path: ".", trusted: true, safe: []string{sub.Start}})
	if pointer, _ := readPointer(l.Tree, ".git", "gitdir: "); pointer != l.GitDir || resolve(l.Tree) != l.Tree {
		return
	}
	f.trees[sub.Path] = func(ctx context.Context) (status, error) {
		clone, err := w.store.open(ctx, l)
		if err != nil {
			return status{}, err
		}
		return clone.wholeStatus(ctx)
	}
}

// counterparts gives, for a path in a place, the user's own repository at the
// same path in the origin, if there is one.
func (s Store) counterparts(ctx context.Context, origin string) func(path string) []string {
	return func(path string) []string {
		tree := filepath.Join(origin, path)
		if !exists(filepath.Join(tree, ".git")) {
			return nil
		}
		r, err := s.shareable(ctx, tree)
		if err != nil {
			return nil
		}
		return []string{r.Common}
	}
}

// target returns the branch that work lands on: the one that it was cut from,
// or failing that the one that the origin is on now, if any.
func (w *Worktree) target(ctx context.Context, parent repo) (commit, ref string) {
	if w.Base != "" {
		if commit = parent.ref(ctx, w.Base); commit != "" {
			return commit, w.Base
		}
	}
	return parent.tip(ctx)
}

// bases lists the commits on which work counts as landed: the target, and the
// branch that the user is on, into which they may have merged it.
func (w *Worktree) bases(ctx context.Context, parent repo) []string {
	base, _ := w.target(ctx, parent)
	current, _ := parent.tip(ctx)
	return slices.Compact(slices.DeleteFunc([]string{base, current}, func(commit string) bool { return commit == "" }))
}

// A history is the verdict on a worktree's HEAD and branch.
type history struct {
	Ahead    int      `json:"ahead"`
	Unmerged bool     `json:"unmerged"`
	Side     []string `json:"side"`
}

func (w *Worktree) history(ctx context.Context, own repo, bases []string) (past history, err error) {
	tip, ref := own.tip(ctx)
	if past.Ahead, past.Unmerged, err = w.judge(ctx, own, tip, bases); err != nil {
		return past, err
	}
	if ref == w.ref() || w.Branch == "" {
		return past, nil
	}
	_, unmerged, err := w.judge(ctx, own, own.ref(ctx, w.ref()), bases)
	if unmerged {
		past.Unmerged, past.Side = true, []string{describe(w.Branch)}
	}
	return past, err
}

// judge counts the commits up to tip that the bases lack, and says whether they matter.
func (w *Worktree) judge(ctx context.Context, own repo, tip string, bases []string) (ahead int, unmerged bool, err error) {
	if tip == "" || slices.Contains(bases, tip) {
		return 0, false, nil
	}
	args := append([]string{"rev-list", "--count", tip, "--not"}, bases...)
	if tip == w.Start {
		// The commits are the user's own, and at risk only if nothing but worktrees has them.
		args = append(args, "--exclude=dabs/*", "--branches", "--tags", "--remotes")
	}
	text, err := own.bare().Run(ctx, args...)
	if err != nil {
		return 0, true, err
	}
	if ahead, err = strconv.Atoi(text); err != nil || ahead == 0 {
		return 0, err != nil, err
	}
	scratch, err := own.standIn()
	if err != nil {
		return ahead, true, err
	}
	defer scratch.close()
	landed, err := w.isLanded(ctx, scratch.Repo, tip, bases, func() []string { return w.formerTips(ctx, own) })
	return ahead, !landed, err
}

// standIn returns one with the repository's objects.
func (r repo) standIn() (standIn, error) {
	scratch, err := newStandIn(os.TempDir(), r.settings.hashSize())
	if err != nil {
		return scratch, err
	}
	err = scratch.borrow(r.Common)
	if err == nil && r.settings.scratch != "" {
		err = scratch.borrow(r.settings.scratch)
	}
	if err != nil {
		scratch.close()
	}
	return scratch, err
}

// formerTips lists where the branch has stood, as far as its reflog goes.
func (w *Worktree) formerTips(ctx context.Context, own repo) []string {
	if w.Branch == "" {
		return nil
	}
	return append(reflogOf(ctx, own, w.ref()), objectIDsIn(w.Landed)...)
}

// An Outside is a linked worktree that we did not cut.
type Outside struct {
	Path string
	Work
}

// OutsideWork looks at the linked worktrees of the repository around dir for
// which skip is false. They are only ever listed, so caches will do.
func (s Store) OutsideWork(ctx context.Context, dir string, skip func(path string) bool) (all []Outside) {
	tree, ok := RepoRoot(dir)
	if !ok {
		return nil
	}
	l, err := locate(tree)
	if err != nil {
		return nil
	}
	checkouts := l.checkouts()
	for _, other := range checkouts {
		if other.GitDir == other.Common || skip(other.Tree) || !isRealDir(other.Tree) {
			continue
		}
		if work, err := s.outsideWork(ctx, other, checkouts[0]); err == nil {
			all = append(all, Outside{other.Tree, work})
		}
	}
	return all
}

func (s Store) outsideWork(ctx context.Context, l, main location) (Work, error) {
	own, err := s.open(ctx, l)
	if err != nil {
		return Work{}, err
	}
	w := &Worktree{store: s, location: l}
	bases := w.bases(ctx, repo{main, own.settings})
	cache := listingCache{path: s.cachePath(l.Tree, "outside"), repo: own, key: strings.Join(bases, " ")}
	return askCached(ctx, cache, func() (answer[Work], error) {
		current, err := own.askStatus(ctx)
		if err != nil {
			return answer[Work]{}, err
		}
		past, err := w.history(ctx, own, bases)
		work := Work{Signal: current.signal(), Uncommitted: current.dirty(), Ahead: past.Ahead}
		work.settle(Findings{}, past.Unmerged)
		return answer[Work]{work, current, true}, err
	})
}
