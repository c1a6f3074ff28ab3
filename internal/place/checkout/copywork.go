package checkout

import (
	"context"
	"maps"
	"slices"

	"paddock/internal/sys/filetree"
)

// Work names what would go with the copy: changed files that the origin lacks,
// and commits in any of its repositories.
func (c *Copy) Work(ctx context.Context) (Work, error) {
	work, err := c.Commits(ctx)
	if err != nil {
		return work, err
	}
	work.Changed, err = c.unlanded()
	if err != nil && len(work.Unreadable) == 0 {
		work.Unreadable = []string{c.Path + " (" + err.Error() + ")"}
	}
	work.Uncommitted = len(work.Changed) > 0
	if work.State == NoDiff && (work.Uncommitted || err != nil) {
		work.State = HasWork
	}
	return work, nil
}

// unlanded lists the files that have changed in the copy, and differ from the origin's.
func (c *Copy) unlanded() (paths []string, err error) {
	d := &delta{Copy: c}
	if d.known, err = c.loadManifest(); err != nil {
		return nil, err
	}
	if err := d.findChanges(); err != nil {
		return nil, err
	}
	err = filetree.Walk(c.Origin, func(origin *filetree.Dir) error {
		return filetree.Walk(c.Path, func(own *filetree.Dir) error {
			paths = slices.DeleteFunc(slices.Sorted(maps.Keys(d.now)), func(path string) bool {
				ours, theirs := markAt(origin, path), d.now[path]
				if isFileMark(ours) && isFileMark(theirs) {
					return same(origin, own, path)
				}
				return !isFileMark(ours) && !isFileMark(theirs)
			})
			return nil
		})
	})
	return paths, err
}

// Commits is Work without a look at the files. A copy lands as files, so its
// commits always stay behind.
func (c *Copy) Commits(ctx context.Context) (Work, error) {
	f := c.store.newFinder(c.Path)
	defer f.close()
	f.commitsOnly, f.keepersOf = true, c.store.counterparts(ctx, c.Origin)
	privates, err := privatesIn(c.Path, c.Boxes)
	if err != nil {
		return Work{}, err
	}
	for _, p := range privates {
		f.holders = append(f.holders, p.holder(c.Path))
	}
	var work Work
	found, err := f.find(ctx)
	work.settle(found, false)
	return work, err
}
