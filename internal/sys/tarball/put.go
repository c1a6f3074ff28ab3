package tarball

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
)

// PendingPrefix starts the names of files that are still being written.
const PendingPrefix = ".dabs-pending-"

// IsBelow reports whether a path that a peer sent is clean, and leads below a root.
func IsBelow(path string) bool {
	// ValidPath wants UTF-8, which file names need not be.
	return path != "." && fs.ValidPath(strings.ToValidUTF8(path, "?"))
}

// A File is a plain file or a symbolic link that is to be put in a folder.
type File struct {
	// Target is where a link leads. A plain file has Content instead.
	Target   string
	Content  io.Reader
	Mode     fs.FileMode // only the permissions count
	Modified int64       // nanoseconds since 1970
}

// Create makes the file under a name that is free.
func (f File) Create(dir *filetree.Dir, name string) error {
	if f.Content == nil {
		return dir.Symlink(f.Target, name)
	}
	file, err := dir.Create(name)
	if err != nil {
		return err
	}
	return f.fill(file, dir, name)
}

// fill sets the mode first, so that a private file is never open to others with its content.
func (f File) fill(file *os.File, dir *filetree.Dir, name string) error {
	// On someone else's file this fails, and the content can still be written.
	modeErr := file.Chmod(f.Mode.Perm())
	_, err := io.Copy(file, f.Content)
	if err := errors.Join(err, modeErr, file.Close()); err != nil {
		return err
	}
	return dir.SetModified(name, unix.NsecToTimespec(f.Modified))
}

// Replace calls create with a free name, and then renames that over name. What
// was there is thus never seen half written, and a link is never written through.
func Replace(dir *filetree.Dir, name string, create func(pending string) error) error {
	pending := fmt.Sprintf("%s%x", PendingPrefix, rand.Uint64())
	// Even a rename that succeeds leaves both names, if they are links to one file.
	defer dir.Unlink(pending) //nolint:errcheck // mostly it is gone already
	if err := create(pending); err != nil {
		return err
	}
	return dir.Rename(pending, dir, name)
}
