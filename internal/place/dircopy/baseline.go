package dircopy

import (
	"context"
	"path/filepath"

	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// keepBaseline keeps the index of the repository around the origin. That has the
// hash of most files, which would take longer to compute than the files to copy.
func (c *Copy) keepBaseline() error {
	l, found := gitrepo.LocateAround(c.Origin)
	if !found {
		return nil
	}
	return gitindex.Duplicate(filepath.Join(l.GitDir, "index"), filepath.Join(c.Dir, BaselineName))
}

// dropFalseConflicts looks at the tracked files that both the user and a box have
// written, and ignores a write that left the bytes as they were. Switching
// branches, stashing or a formatter often do that.
func (d *Snapshot) dropFalseConflicts(ctx context.Context) error {
	user := d.common.Origin
	if user == nil {
		return nil
	}
	baseline, err := gitindex.Read(filepath.Join(d.Dir, BaselineName), user.Settings.HashSize())
	if err != nil {
		return nil
	}
	return filetree.Between(d.Origin, d.FilesDir(), func(origin, frozen *filetree.Dir) error {
		for _, entry := range baseline.Entries {
			path, _ := filepath.Rel(d.Origin, filepath.Join(user.Tree, string(entry.Path)))
			known, copied := d.known[path], entry.Stat()
			if _, changed := d.Changed[path]; !changed || filetree.Fingerprint(&copied) != known.origin || copied.Ctim.Nano() >= baseline.Modified.Nano() {
				continue
			}
			ours, theirs := filetree.StatAt(origin, path), filetree.StatAt(frozen, path)
			switch {
			case filetree.FingerprintAt(origin, path) == known.origin:
			case ours.Mode != 0 && d.Changed[path] != "" && ours.Mode != theirs.Mode:
				// Git does not know which side changed the permissions.
			case entry.Describes(frozen, path):
				delete(d.Changed, path)
			case entry.Describes(origin, path):
				d.known[path] = fingerprints{filetree.Fingerprint(&ours), known.copy}
			}
		}
		return ctx.Err()
	})
}
