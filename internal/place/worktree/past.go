package worktree

import (
	"context"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A Past is a worktree's files as they once were.
type Past struct {
	// Commit is the one that they stood on.
	Commit string
	// Paths are where they may have differed from it, and Dir has those that existed.
	Paths []string
	Dir   string
}

// ContentsOf is Snapshot for a past state, whose objects are in the Git directory gitDir.
func (w *Worktree) ContentsOf(ctx context.Context, past Past, scratch, gitDir string) (*place.Contents, error) {
	p := &Snapshot{Worktree: w, Commit: past.Commit}
	parent, err := w.parent(ctx)
	if err != nil {
		return nil, err
	}
	if p.ParentRepo, err = parent.WritingTo(scratch, gitDir); err != nil {
		return nil, err
	}
	if p.Files.tree, err = past.Store(ctx, p.ParentRepo); err != nil {
		return nil, err
	}
	return &p.common, p.FindBase(ctx)
}

// Store returns the tree that Git would commit of the files. r must write to a scratch folder.
func (past Past) Store(ctx context.Context, r gitrepo.Repo) (tree string, err error) {
	var gone, present []string
	err = filetree.Walk(past.Dir, func(root *filetree.Dir) error {
		for _, path := range past.Paths {
			if filetree.IsFileFingerprint(filetree.FingerprintAt(root, path)) {
				present = append(present, path)
			} else {
				gone = append(gone, path)
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	// Git takes from the index the attributes files that the folder lacks.
	g := r.InsistOnFilters(r.GitAt(past.Dir, past.Dir+".index").WithConfig("core.sparseCheckout=false"))
	if _, err := g.Run(ctx, "read-tree", past.Commit); err != nil {
		return "", err
	}
	if err := g.UpdateIndex(ctx, gone, "--force-remove"); err != nil {
		return "", err
	}
	if err := g.UpdateIndex(ctx, present, "--add", "--replace"); err != nil {
		return "", err
	}
	return g.WriteTree(ctx)
}
