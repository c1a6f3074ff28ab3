package layer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
)

// An entry is a file to be written.
type entry struct {
	mode     uint32 // type and permissions
	owner    userns.Owner
	modified unix.Timespec
	target   string // of a symbolic link
	xattrs   map[string]string
}

// A writer fills a new layer that will lie on others. Paths are clean and
// relative to the root; links in their parents are followed inside the image.
type writer struct {
	dir       string
	view      *View             // the new layer on the others
	dirs      map[string]string // directories of the new layer, by the names that led to them
	times     map[string]unix.Timespec
	implicit  userns.Owner // of parents that had to be made up
	canChown  bool
	parent    int // the directory last written to
	parentDir string
	buffer    []byte
}

func newWriter(dir string, below []string) (*writer, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	// Whatever the umask is.
	if err := os.Chmod(dir, 0o755); err != nil {
		return nil, err
	}
	view, err := Open(append(slices.Clone(below), dir)...)
	if err != nil {
		return nil, err
	}
	return &writer{dir: dir, view: view, dirs: map[string]string{".": "."}, times: map[string]unix.Timespec{},
		canChown: os.Geteuid() == 0 && userns.HasRange(), parent: -1, buffer: make([]byte, chunkSize)}, nil
}

// close sets the directories' times, now that nothing more is put into them.
func (w *writer) close() {
	for dir, modified := range w.times {
		if fd, err := w.enter(dir); err == nil {
			_ = unix.UtimesNanoAt(fd, ".", []unix.Timespec{modified, modified}, 0)
		}
	}
	w.leave()
	w.view.Close()
}

// enter opens a directory of the new layer whose path holds no link.
func (w *writer) enter(dir string) (fd int, err error) {
	if w.parent < 0 || dir != w.parentDir {
		w.leave()
		if fd, err = openBeneath(w.view.roots[0], dir, unix.O_DIRECTORY); err != nil {
			return -1, err
		}
		w.parent, w.parentDir = fd, dir
	}
	return w.parent, nil
}

func (w *writer) leave() {
	if w.parent >= 0 {
		_ = unix.Close(w.parent)
		w.parent = -1
	}
}

// makeDir brings a directory into the new layer, with the attributes that it
// has below, and returns where it really is.
func (w *writer) makeDir(name string) (string, error) {
	if actual, ok := w.dirs[name]; ok {
		return actual, nil
	}
	node, found, err := w.view.Resolve(name)
	switch {
	case err != nil:
	case !found:
		err = w.put(node.Path, entry{mode: unix.S_IFDIR | 0o755, owner: w.implicit, modified: unix.Timespec{Nsec: portable.TimeOmit}}, nil)
	case !node.IsDir():
		err = pathError("make directory", "/"+name, unix.ENOTDIR)
	case node.roots[0] != w.view.roots[0]:
		var below entry
		if below, err = node.entry(true); err == nil {
			err = w.put(node.Path, below, nil)
		}
	}
	if err == nil {
		w.dirs[name] = node.Path
	}
	return node.Path, err
}

// openParent returns the open parent of name, and where name really is.
func (w *writer) openParent(name string) (parent int, actual string, err error) {
	dir, err := w.makeDir(path.Dir(name))
	if err == nil {
		parent, err = w.enter(dir)
	}
	return parent, path.Join(dir, path.Base(name)), err
}

// put writes one file over whatever has its name. Directories merge.
func (w *writer) put(name string, e entry, fill func(fd int) error) error {
	if name == "." {
		return nil
	}
	parent, actual, err := w.openParent(name)
	if err != nil {
		return err
	}
	base := path.Base(actual)
	switch e.mode & unix.S_IFMT {
	case unix.S_IFDIR:
		err = w.putDir(parent, actual, e)
	case unix.S_IFREG:
		err = w.putFile(parent, actual, e, fill)
	case unix.S_IFLNK:
		if err = w.replace(actual, func() error { return unix.Symlinkat(e.target, parent, base) }); err == nil {
			err = w.chown(parent, base, e.owner)
		}
	case unix.S_IFIFO:
		if err = w.replace(actual, func() error { return portable.MakeNode(parent, base, unix.S_IFIFO|0o600) }); err == nil {
			err = w.chown(parent, base, e.owner)
		}
		if err == nil {
			err = unix.Fchmodat(parent, base, e.mode&0o7777, 0)
		}
	}
	if err == nil && e.mode&unix.S_IFMT != unix.S_IFDIR {
		err = unix.UtimesNanoAt(parent, base, []unix.Timespec{e.modified, e.modified}, unix.AT_SYMLINK_NOFOLLOW)
	}
	return pathError("write", "/"+name, err)
}

// replace runs create, clearing the way if something is in it.
func (w *writer) replace(actual string, create func() error) error {
	err := create()
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	// What goes may be a directory, or a link, that a remembered name led through.
	w.dirs = map[string]string{".": "."}
	if err := os.RemoveAll(filepath.Join(w.dir, actual)); err != nil {
		return err
	}
	return create()
}

func (w *writer) putDir(parent int, actual string, e entry) error {
	base, replaced := path.Base(actual), false
	err := w.replace(actual, func() error {
		err := unix.Mkdirat(parent, base, 0o700)
		if errors.Is(err, unix.EEXIST) {
			if isDir(parent, base) {
				return nil
			}
			replaced = true
		}
		return err
	})
	if err != nil {
		return err
	}
	fd, err := w.enter(actual)
	if err != nil {
		return err
	}
	if replaced {
		// What was here hid the layers below, and so must its successor.
		if err := makeOpaque(fd); err != nil {
			return err
		}
	}
	w.dirs[actual], w.times[actual] = actual, e.modified
	return w.setAttributes(fd, e)
}

func isDir(parent int, name string) bool {
	var stat unix.Stat_t
	return unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func makeOpaque(dir int) error {
	err := unix.Fsetxattr(dir, opaqueXattr, []byte("y"), 0)
	if errors.Is(err, unix.ENOTSUP) {
		return errors.New("the image store needs a filesystem with extended attributes")
	}
	return err
}

func (w *writer) putFile(parent int, actual string, e entry, fill func(fd int) error) error {
	var fd int
	err := w.replace(actual, func() (err error) {
		fd, err = unix.Openat(parent, path.Base(actual), unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	if err = fill(fd); err == nil {
		err = w.setAttributes(fd, e)
	}
	return errors.Join(err, unix.Close(fd))
}

// setAttributes keeps this order because a new owner clears set-ID bits and capabilities.
func (w *writer) setAttributes(fd int, e entry) error {
	if err := w.chown(fd, "", e.owner); err != nil {
		return err
	}
	if err := unix.Fchmod(fd, e.mode&0o7777); err != nil {
		return err
	}
	for name, value := range e.xattrs {
		if !belongsInImage(name) {
			continue
		}
		err := unix.Fsetxattr(fd, name, []byte(value), 0)
		// With one ID, a list of other users' rights cannot be stored.
		if err != nil && !errors.Is(err, unix.ENOTSUP) && (w.canChown || !errors.Is(err, unix.EINVAL)) {
			return fmt.Errorf("set attribute %s: %w", name, err)
		}
	}
	return nil
}

// belongsInImage leaves out the host's labels and what would steer the overlay.
func belongsInImage(xattr string) bool {
	return xattr == "security.capability" || strings.HasPrefix(xattr, "system.posix_acl_") ||
		(strings.HasPrefix(xattr, "user.") && !strings.HasPrefix(xattr, overlayPrefix))
}

func (w *writer) chown(fd int, name string, owner userns.Owner) error {
	if !w.canChown {
		return nil
	}
	err := unix.Fchownat(fd, name, owner.UID, owner.GID, unix.AT_SYMLINK_NOFOLLOW|portable.EmptyPath)
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("its owner %d:%d is beyond this account's ID range: widen it in /etc/subuid and /etc/subgid", owner.UID, owner.GID)
	}
	return err
}

// link gives a file of the new layer another name.
func (w *writer) link(name, existing string) error {
	from, source, err := w.openParent(existing)
	if err != nil {
		return err
	}
	if from, err = unix.FcntlInt(uintptr(from), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return err
	}
	defer unix.Close(from)
	parent, actual, err := w.openParent(name)
	if err != nil || actual == source {
		return err
	}
	err = w.replace(actual, func() error { return unix.Linkat(from, path.Base(source), parent, path.Base(actual), 0) })
	return pathError("link", "/"+name+" to /"+existing, err)
}

// hide keeps what the layers below have at name out of sight.
func (w *writer) hide(name string) error {
	parent, actual, err := w.openParent(name)
	if err != nil {
		return err
	}
	err = portable.MakeNode(parent, path.Base(actual), unix.S_IFCHR)
	switch {
	case !errors.Is(err, unix.EEXIST):
		return pathError("hide", "/"+name, err)
	case isDir(parent, path.Base(actual)):
		return w.hideInside(actual)
	}
	return nil
}

func (w *writer) hideInside(dir string) error {
	actual, err := w.makeDir(dir)
	if err != nil {
		return err
	}
	fd, err := w.enter(actual)
	if err != nil {
		return err
	}
	return makeOpaque(fd)
}

// from fills a file from a stream.
func (w *writer) from(content io.Reader) func(fd int) error {
	return func(fd int) error {
		_, err := io.CopyBuffer(descriptor(fd), content, w.buffer)
		return err
	}
}

// A descriptor spares each of many small files the set-up of an os.File.
type descriptor int

func (d descriptor) Write(data []byte) (int, error) {
	for done := 0; done < len(data); {
		size, err := unix.Write(int(d), data[done:])
		if err != nil {
			return done, err
		}
		done += size
	}
	return len(data), nil
}

func (d descriptor) Read(data []byte) (int, error) {
	size, err := unix.Read(int(d), data)
	if size == 0 && err == nil {
		err = io.EOF
	}
	return max(size, 0), err
}
