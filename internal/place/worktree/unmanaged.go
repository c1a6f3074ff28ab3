package worktree

import (
	"context"
	"strings"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// Unmanaged is a linked worktree that we did not make.
type Unmanaged struct {
	Path string
	place.Work
}

// ListUnmanaged looks at the linked worktrees of the repository around dir for
// which skip is false. They are only ever listed, so caches will do.
func ListUnmanaged(ctx context.Context, s gitrepo.Store, dir string, skip func(path string) bool) (all []Unmanaged) {
	l, found := gitrepo.LocateAround(dir)
	if !found {
		return nil
	}
	checkouts := l.Checkouts()
	for _, other := range checkouts {
		if other.GitDir == other.Common || skip(other.Tree) || !filetree.IsRealDir(other.Tree) {
			continue
		}
		if work, err := unmanagedWork(ctx, s, other, checkouts[0]); err == nil {
			all = append(all, Unmanaged{other.Tree, work})
		}
	}
	return all
}

func unmanagedWork(ctx context.Context, s gitrepo.Store, l, main gitrepo.Location) (place.Work, error) {
	own, err := s.Open(ctx, l)
	if err != nil {
		return place.Work{}, err
	}
	w := newWorktree(s, "")
	w.Location = l
	bases := w.bases(ctx, own.At(main))
	cache := gitrepo.ListingCache[place.Work]{Path: s.CachePath(l.Tree, "outside"), Repo: own, Key: strings.Join(bases, " ")}
	return cache.Get(ctx, func() (place.Work, gitrepo.Status, error) {
		current, err := own.AskStatus(ctx)
		if err != nil {
			return place.Work{}, current, err
		}
		work, unmerged, err := w.history(ctx, own, bases)
		work.Signal, work.Uncommitted = current.Signal(), current.Dirty()
		work.Summarize(place.Findings{}, unmerged)
		return work, current, err
	})
}
