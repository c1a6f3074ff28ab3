package checkout

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
)

// keepBaseline keeps the index of the repository around the origin. It knows the
// content of most files, which would take longer to hash than to copy.
func (c *Copy) keepBaseline() error {
	if tree, ok := RepoRoot(c.Origin); ok {
		if l, err := locate(tree); err == nil {
			return duplicate(filepath.Join(l.GitDir, "index"), filepath.Join(c.dir, baselineName))
		}
	}
	return nil
}

// dropFalseConflicts looks at the tracked files that both sides have written.
// Switching branches, stashing or a formatter often leave the bytes as they were.
func (d *delta) dropFalseConflicts(ctx context.Context) error {
	user, err := d.store.find(ctx, d.Origin)
	if err != nil {
		return nil
	}
	baseline, err := readIndex(filepath.Join(d.dir, baselineName), user.settings.hashSize())
	if err != nil {
		return nil
	}
	return filetree.Between(d.Origin, d.frozen(), func(origin, frozen *filetree.Dir) error {
		for _, entry := range baseline.entries {
			path, _ := filepath.Rel(d.Origin, filepath.Join(user.Tree, string(entry.path)))
			known, copied := d.known[path], entry.stat()
			if _, changed := d.now[path]; !changed || markOf(&copied) != known.origin || copied.Ctim.Nano() >= baseline.modified.Nano() {
				continue
			}
			ours, theirs := statAt(origin, path), statAt(frozen, path)
			switch {
			case markAt(origin, path) == known.origin:
			case ours.Mode != 0 && d.now[path] != "" && ours.Mode != theirs.Mode:
				// Git does not know which side changed the permissions.
			case entry.describes(frozen, path, baseline.hashSize):
				delete(d.now, path)
			case entry.describes(origin, path, baseline.hashSize):
				d.known[path] = marks{markOf(&ours), known.copy}
			}
		}
		return ctx.Err()
	})
}

// stat has what markOf needs, of the file as Git last saw it.
func (e indexEntry) stat() unix.Stat_t {
	return unix.Stat_t{
		Ino: uint64(e.number(inodeAt)), Size: int64(e.number(sizeAt)),
		Ctim: unix.Timespec{Sec: int64(e.number(ctimeAt)), Nsec: int64(e.number(ctimeAt + 4))},
	}
}

// describes reports whether a plain file has the entry's bytes and mode.
func (e indexEntry) describes(root *filetree.Dir, path string, hashSize int) bool {
	stat := statAt(root, path)
	if !filetree.IsRegular(&stat) || e.mode() == linkMode || (stat.Mode&0o100 != 0) != (e.mode() == executableMode) {
		return false
	}
	file, err := root.OpenFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := newHash(hashSize)
	fmt.Fprintf(sum, "blob %d\x00", stat.Size)
	_, err = io.Copy(sum, file)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == e.id()
}
