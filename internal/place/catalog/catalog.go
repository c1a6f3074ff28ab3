// Package catalog opens existing places, of whichever kind they are.
package catalog

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"paddock/internal/place/access"

	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Open loads the place whose folder is dir, of whichever kind it is. The work
// of the boxes with the given folders counts as its own.
func Open(store gitrepo.Store, dir string, boxes ...string) (place.Derived, error) {
	c, copyErr := dircopy.Open(store, dir)
	if copyErr == nil {
		c.Boxes = boxes
		return c, nil
	}
	stored, err := record.Load(store, dir)
	if err == nil {
		return &worktree.Worktree{Record: *stored, Boxes: boxes}, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, copyErr
	}
	return nil, err
}

// A Batch retires and restores the places of one command, and waits for the
// disk once for all of them. It is for one goroutine.
type Batch struct {
	store   gitrepo.Store
	cache   worktree.Cache
	writers access.Writers
	// changed are the folders, outside the store, that Flush must wait for.
	changed []string
}

func NewBatch(s gitrepo.Store) *Batch { return &Batch{store: s, cache: worktree.Cache{}} }

// Retire retires the place whose folder is dir, if that has one. It cannot be interrupted.
func (b *Batch) Retire(ctx context.Context, dir string, keep bool) (place.Notes, error) {
	return b.change(dir, func(p place.Derived) (place.Notes, error) { return p.Retire(context.WithoutCancel(ctx), keep) })
}

// Restore restores the place whose folder is dir, if that has one. It cannot be
// interrupted. The folder must then return to where it was.
func (b *Batch) Restore(ctx context.Context, dir string) (place.Notes, error) {
	return b.change(dir, func(p place.Derived) (place.Notes, error) { return p.Restore(context.WithoutCancel(ctx)) })
}

func (b *Batch) change(dir string, do func(place.Derived) (place.Notes, error)) (place.Notes, error) {
	p, err := Open(b.store, dir)
	if errors.Is(err, state.ErrNewer) {
		return nil, err
	}
	if err != nil {
		return nil, nil //nolint:nilerr // a box's folder has no place, and a damaged record must not block a removal
	}
	if w, isWorktree := p.(*worktree.Worktree); isWorktree {
		w.Cache = b.cache
	}
	info := p.Info()
	b.changed = append(b.changed, filepath.Dir(info.Path))
	if info.Repository != "" {
		b.changed = append(b.changed, info.Repository)
	}
	return do(p)
}

// Flush waits until all that the batch has done so far is on disk, together
// with the filesystems of the given folders.
func (b *Batch) Flush(folders ...string) error {
	folders = append(folders, b.changed...)
	b.changed = nil
	return filetree.SyncFilesystems(folders...)
}

// WriterIn names a box that can write below dir, if any, even one that has started since the batch did.
func (b *Batch) WriterIn(dir string) string { return b.writers.In(b.store.Dir, dir) }
