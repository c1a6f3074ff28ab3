package dircopy

import (
	"context"
	"path/filepath"

	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// keepBaseline keeps the index of the repository around the origin. It knows the
// content of most files, which would take longer to hash than to copy.
func (c *Copy) keepBaseline() error {
	l, found := gitrepo.LocateAround(c.Origin)
	if !found {
		return nil
	}
	return gitindex.Duplicate(filepath.Join(l.GitDir, "index"), filepath.Join(c.Dir, BaselineName))
}

// dropFalseConflicts looks at the tracked files that both sides have written.
// Switching branches, stashing or a formatter often leave the bytes as they were.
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
			case entry.Describes(frozen, path, baseline.HashSize):
				delete(d.Changed, path)
			case entry.Describes(origin, path, baseline.HashSize):
				d.known[path] = fingerprints{filetree.Fingerprint(&ours), known.copy}
			}
		}
		return ctx.Err()
	})
}
