package clone

import (
	"context"
	"os"
	"path/filepath"

	"paddock/internal/place"
	"paddock/internal/place/warmtree"
)

// Scratch makes the checkout that a setup runs in, as warmtree.NewScratch does for a user's repository.
func (b Bare) Scratch(ctx context.Context, c Spec, dir, earlier string) (*warmtree.Scratch, error) {
	tree := filepath.Join(dir, place.TreeName)
	if err := b.CloneTo(ctx, tree, c); err != nil {
		return nil, err
	}
	return warmtree.Begin(ctx, b.checkoutAt(tree, c.Commit), dir, earlier)
}

// GiveWarm copies a harvest's files into what CloneTo has just made of a commit.
func (b Bare) GiveWarm(ctx context.Context, harvest, tree, commit string) error {
	files, err := warmtree.Open(harvest)
	if err != nil {
		return err
	}
	return files.Give(ctx, b.checkoutAt(tree, commit))
}

// checkoutAt has Git read the clone's files and index, and none of its settings.
// Only the commit says what is ignored, as in a box.
func (b Bare) checkoutAt(tree, commit string) warmtree.Checkout {
	index := filepath.Join(tree, ".git", "index")
	g := b.Git().WithTree(tree).WithIndex(index).WithConfig("core.excludesFile=" + os.DevNull)
	return warmtree.Checkout{Git: g, Tree: tree, Index: index, HashSize: len(commit) / 2}
}
