package dircopy

import (
	"context"
	"errors"
	"io/fs"

	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/filetree"
)

// Work names what would go with the copy: changed files that the origin lacks,
// and commits in any of its repositories.
func (c *Copy) Work(ctx context.Context) (place.Work, error) {
	work, err := c.Commits(ctx)
	if err != nil {
		return work, err
	}
	work.Changed, err = c.unlanded()
	if err != nil && len(work.Unreadable) == 0 {
		work.Unreadable = []string{c.Path + " (" + err.Error() + ")"}
	}
	work.Uncommitted = len(work.Changed) > 0
	work.Summarize(place.Findings{}, work.State == place.Unmerged)
	return work, nil
}

// Size measures the changes that have not landed.
func (c *Copy) Size() (size place.Size, err error) {
	paths, err := c.unlanded()
	if err != nil {
		return size, err
	}
	err = filetree.Between(c.Origin, c.Path, func(origin, own *filetree.Dir) error {
		for _, path := range paths {
			size.AddFile(origin, own, path)
		}
		return nil
	})
	return size, err
}

// unlanded lists the files that have changed in the copy, and differ from the origin's.
func (c *Copy) unlanded() (paths []string, err error) {
	d := &Snapshot{Copy: c}
	if d.known, err = c.loadManifest(); err != nil {
		return nil, err
	}
	if err := d.findChanges(); err != nil {
		return nil, err
	}
	err = filetree.Walk(c.Origin, func(origin *filetree.Dir) error {
		return filetree.Walk(c.Path, func(own *filetree.Dir) error {
			paths = d.paths(func(path string) bool {
				isFile := filetree.IsFileFingerprint(d.Changed[path]) || filetree.IsFileFingerprint(filetree.FingerprintAt(origin, path))
				return isFile && !filetree.SameFile(origin, own, path)
			})
			return nil
		})
	})
	return paths, err
}

// Originals lists the paths that have changed in the copy. The origin still has what was
// copied to the first kind, if anything was. At the others it has changed too.
func (c *Copy) Originals() (inOrigin, lost []string, err error) {
	d := &Snapshot{Copy: c}
	if d.known, err = c.loadManifest(); err != nil {
		return nil, nil, err
	}
	// A checkpoint leaves out what cannot be read, and says so.
	if err := d.findChanges(); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, nil, err
	}
	err = filetree.Walk(c.Origin, func(origin *filetree.Dir) error {
		for _, path := range d.paths(func(string) bool { return true }) {
			switch {
			case d.IsAsCopied(path, filetree.FingerprintAt(origin, path)):
				inOrigin = append(inOrigin, path)
			case d.isFile(path) || filetree.IsFileFingerprint(d.known[path].origin):
				lost = append(lost, path)
			}
		}
		return nil
	})
	return inOrigin, lost, err
}

// Commits is Work without a look at the files. A copy lands as files, so its
// commits always stay behind.
func (c *Copy) Commits(ctx context.Context) (place.Work, error) {
	f := finder.New(c.store, c.Path)
	defer f.Close()
	f.CommitsOnly, f.SurvivorsOf = true, finder.Counterparts(ctx, c.store, c.Origin)
	f.Untouched = c.Given.Untouched(c.Path)
	var err error
	f.GitDirs, err = privategit.GitDirsIn(c.Path, c.Boxes)
	if err != nil {
		return place.Work{}, err
	}
	var work place.Work
	found, err := f.Find(ctx)
	work.Summarize(found, false)
	return work, err
}
