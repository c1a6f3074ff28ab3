package checkout

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/change"
)

// keepLargeFiles gives a retired worktree its own link to each file of Git LFS
// that the requested commits point to, since git lfs prune may take those.
func (w *Worktree) keepLargeFiles(ctx context.Context, parent repo, request string) error {
	store := filepath.Join(w.Common, "lfs", "objects")
	if !isRealDir(store) {
		return nil
	}
	g := parent.bare()
	listing, err := g.Output(ctx, strings.NewReader(request), "rev-list", "--objects", "--no-object-names", "--missing=allow-any",
		"--filter=blob:limit=1025", "--stdin")
	if err != nil {
		return err
	}
	var names []string
	err = g.EachBlob(ctx, objectIDsIn(string(listing)), change.LargestPointer, func(_ int, text []byte) {
		if name, _ := change.ParsePointer(string(text)); name != "" {
			names = append(names, name)
		}
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		below := filepath.Join(name[:2], name[2:4], name)
		source, target := filepath.Join(store, below), filepath.Join(w.dir, "lfs", "objects", below)
		if !exists(source) || exists(target) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		if os.Link(source, target) == nil {
			continue
		}
		if err := copyEach(ctx, store, filepath.Join(w.dir, "lfs", "objects"), []string{below}); err != nil {
			return err
		}
	}
	return nil
}
