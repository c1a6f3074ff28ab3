package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/nexttree"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filetree"
)

// Plan checks that a worktree can be made from the repository around
// origin, and changes nothing.
func Plan(ctx context.Context, s gitrepo.Store, origin string) (*Worktree, error) {
	parent, err := s.Find(ctx, origin)
	if err != nil {
		return nil, err
	}
	w := newWorktree(s, parent.Tree)
	w.Common = parent.Common
	if w.Start, w.Base = parent.Tip(ctx); !git.IsObjectID(w.Start) {
		return nil, fmt.Errorf("%s %w: make one first, or use a copy: source", parent.Tree, ErrNoCommit)
	}
	return w, nil
}

// Make makes a planned worktree. After a failure, Retire removes what there is.
func (w *Worktree) Make(ctx context.Context, layout place.Layout) (place.Notes, error) {
	parent, err := w.parent(ctx)
	if err != nil {
		return nil, err
	}
	var origin gitrepo.Status
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { origin, _ = w.Store.Status(ctx, parent) })
	files := &newFiles{Worktree: w, cut: nexttree.Cut{Store: w.Store, Repo: parent, Commit: w.Start}}
	if layout.Warm != "" {
		if files.cut.Warm, err = warmtree.Open(layout.Warm); err != nil {
			return nil, err
		}
	}
	if err := w.make(ctx, parent, layout, w.Start, files); err != nil {
		return nil, err
	}
	notes := files.notes
	own := parent.At(w.Location)
	if err := w.addSubmodules(ctx, own, parent, &notes); err != nil {
		return nil, err
	}
	if err := addIncluded(ctx, own, parent, files.cut.Warm); err != nil {
		return nil, err
	}
	if files.cut.Warm != nil {
		if w.Given, err = files.cut.Warm.Given(); err != nil {
			return nil, err
		}
	}
	if err := w.SaveAndMark(); err != nil {
		return nil, err
	}
	if err := files.prepareNext(ctx); err != nil {
		notes.Add("the next worktree is not prepared ahead: %v", err)
	}
	group.Wait()
	if origin.Dirty() {
		notes.Add("the uncommitted changes in %s are left out of the worktree", parent.Tree)
	}
	return notes, nil
}

// make registers the worktree, with its branch at tip, and has a filler write its files.
func (w *Worktree) make(ctx context.Context, parent gitrepo.Repo, layout place.Layout, tip string, files filler) error {
	tree, err := place.CheckVacant(layout.Path)
	switch {
	case err != nil:
		return err
	case !gitrepo.IsRefName(git.Heads + layout.Branch):
		return fmt.Errorf("%q cannot name a branch: choose another name", layout.Branch)
	case !w.Renamed && parent.Ref(ctx, git.Heads+layout.Branch) != "":
		return &BranchTakenError{parent.Tree, layout.Branch}
	}
	w.Dir, w.Node, w.Branch, w.Tree = layout.Dir, layout.Node, layout.Branch, tree
	for w.GitDir = filepath.Join(w.Common, "worktrees", layout.Node); filetree.Exists(w.GitDir); {
		w.GitDir += "1"
	}
	if err := w.Save(); err != nil {
		return err
	}
	// Once begun, a change to the repository is not interrupted.
	branched := make(chan error, 1)
	go func() {
		if w.Renamed { // the user's own, which exists
			branched <- nil
			return
		}
		branched <- parent.MoveRef(context.WithoutCancel(ctx), w.Ref(), "", tip, "dabs: cut for "+w.Node)
	}()
	// The tree gets its .git first, since Git prunes a registration whose tree has none.
	err = files.makeFolder(ctx)
	if err == nil {
		err = gitrepo.Connect(w.Location)
	}
	if err == nil {
		err = w.register(ctx, parent)
	}
	if err == nil {
		err = files.fill(ctx)
	}
	if branchErr := <-branched; branchErr != nil {
		if folder := filepath.Dir(w.Ref()); parent.Ref(ctx, folder) != "" {
			branchErr = fmt.Errorf("%s has a branch %s, beside which Git allows no %s: rename it with git branch -m %[2]s NAME", parent.Tree, git.ShortName(folder), w.Branch)
		}
		w.Branch = "" // not ours to delete
		saveErr := w.Save()
		return errors.Join(branchErr, saveErr)
	}
	return err
}

// register writes what git worktree add would; see gitrepository-layout(5).
func (w *Worktree) register(ctx context.Context, parent gitrepo.Repo) error {
	if err := os.MkdirAll(w.GitDir, 0o777); err != nil {
		return err
	}
	// git-crypt looks for its keys in each worktree's own Git directory.
	if keys := filepath.Join(w.GitDir, "git-crypt"); filetree.Exists(filepath.Join(w.Common, "git-crypt")) && !filetree.Exists(keys) {
		if err := os.Symlink("../../git-crypt", keys); err != nil {
			return err
		}
	}
	head := git.Symbolic + w.Ref()
	if parent.Settings.HasReftable() {
		head = git.Symbolic + git.Heads + ".invalid" // the real one is in the table
	}
	// The path of the tree comes first, as it shows whose registration this is.
	for _, file := range [][2]string{{"gitdir", filepath.Join(w.Tree, ".git")}, {"commondir", "../.."}, {"HEAD", head}} {
		if err := os.WriteFile(filepath.Join(w.GitDir, file[0]), []byte(file[1]+"\n"), 0o666); err != nil {
			return err
		}
	}
	if !parent.Settings.HasReftable() {
		return nil
	}
	for _, folder := range []string{"refs", "reftable"} {
		if err := os.Mkdir(filepath.Join(w.GitDir, folder), 0o777); err != nil {
			return err
		}
	}
	_, err := parent.At(w.Location).Bare().Run(ctx, "symbolic-ref", "HEAD", w.Ref())
	return err
}

// Fork makes a second worktree with the same commits, index and files.
func (w *Worktree) Fork(ctx context.Context, layout place.Layout) (place.Notes, error) {
	notes, err := w.Sync(ctx)
	if err != nil {
		return nil, err
	}
	own, parent, err := w.OpenRepos(ctx)
	if err != nil {
		return nil, err
	}
	tip, _ := own.Tip(ctx)
	if tip == "" {
		return nil, fmt.Errorf("%s is on no commit", w.Node)
	}
	fork := *w
	fork.Renamed, fork.Named = false, false
	fork.Submodules = nil
	if err := fork.make(ctx, parent, layout, tip, forkedFiles{w, &fork}); err != nil {
		return nil, err
	}
	if err := gitindex.Duplicate(own.IndexPath(), filepath.Join(fork.GitDir, "index")); err != nil {
		return nil, err
	}
	if err := fork.copySubmodules(ctx, w); err != nil {
		return nil, err
	}
	return notes, fork.SaveAndMark()
}
