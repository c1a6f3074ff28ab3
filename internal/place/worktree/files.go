package worktree

import (
	"context"
	"os"
	"path/filepath"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/nexttree"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A filler writes a new worktree's files. The worktree is registered between its two steps.
type filler interface {
	makeFolder(ctx context.Context) error
	fill(ctx context.Context) error
}

// newFiles are those of a commit and a warm state.
type newFiles struct {
	*Worktree
	cut   nexttree.Cut
	taken *nexttree.Taken // nil unless the tree was prepared ahead
	notes place.Notes
}

func (f *newFiles) index() string { return filepath.Join(f.GitDir, "index") }

// canBePrepared is false for a folder that the user chose, in which they may have a shell.
func (f *newFiles) canBePrepared() bool {
	return f.UsesNextTree && state.Within(f.Tree, state.RealPathOrSame(f.Store.Dir))
}

func (f *newFiles) makeFolder(ctx context.Context) error {
	if err := os.MkdirAll(f.Tree, 0o777); err != nil {
		return err
	}
	if f.canBePrepared() {
		f.taken = nexttree.Take(ctx, f.cut, f.Tree)
	}
	return nil
}

func (f *newFiles) fill(ctx context.Context) (err error) {
	if f.taken != nil {
		complete, err := f.taken.Finish(ctx, f.index())
		f.notes = f.notesOnCheckout(complete)
		return err
	}
	f.notes, err = f.populate(ctx, f.cut.Repo, f.Tree, f.index())
	if err != nil || f.cut.Warm == nil {
		return err
	}
	return f.cut.Warm.Give(ctx, warmtree.CheckoutOf(f.cut.Repo, f.Tree, f.index()))
}

// prepareNext follows a cut from the tip of a branch. Any other start is unlikely to be wanted again.
func (f *newFiles) prepareNext(ctx context.Context) error {
	if tip, _ := f.target(ctx, f.cut.Repo); !f.canBePrepared() || tip != f.Start {
		return nil
	}
	return nexttree.Start(f.cut, f.index())
}

// populate writes the files of Start at tree, and an index of them.
func (w *Worktree) populate(ctx context.Context, parent gitrepo.Repo, tree, index string) (place.Notes, error) {
	if err := os.MkdirAll(tree, 0o777); err != nil || w.Start == "" {
		return nil, err
	}
	if err := parent.FetchMissing(ctx, w.Start); err != nil {
		return nil, err
	}
	complete, err := gitrepo.CheckOut(ctx, parent.GitAt(tree, index), w.Start, nil)
	if err != nil {
		return nil, err
	}
	return w.notesOnCheckout(complete), nil
}

func (w *Worktree) notesOnCheckout(complete bool) (notes place.Notes) {
	if !complete {
		notes.Add("some Git LFS files are not in the local store and are left as pointers: run git lfs pull in %s", w.Tree)
	}
	return notes
}

// forkedFiles are a copy of another worktree's.
type forkedFiles struct{ from, to *Worktree }

func (f forkedFiles) makeFolder(context.Context) error { return os.MkdirAll(f.to.Tree, 0o777) }

func (f forkedFiles) fill(ctx context.Context) error {
	files := filetree.Copier{Skip: func(path string) bool { return path == ".git" }}
	return place.ExplainUnreadable(files.Tree(ctx, f.from.Tree, f.to.Tree))
}
