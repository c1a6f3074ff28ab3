package filetree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

var errNotPlain = errors.New("not a plain file")

// openPlain never waits on a pipe that stands where a file should.
func (d *Dir) openPlain(path string) (int, unix.Stat_t, error) {
	var stat unix.Stat_t
	fd, err := d.open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err == nil && (unix.Fstat(fd, &stat) != nil || !IsRegular(&stat)) {
		_ = unix.Close(fd)
		err = d.failure("open", path, errNotPlain)
	}
	return fd, stat, err
}

// OpenFile opens a plain file at any depth below d for reading.
func (d *Dir) OpenFile(path string) (*os.File, error) {
	fd, _, err := d.openPlain(path)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(d.root, d.Path, path)), nil
}

// ReadFile reads a plain file of at most limit bytes, and describes it.
func (d *Dir) ReadFile(path string, limit int64) ([]byte, unix.Stat_t, error) {
	fd, stat, err := d.openPlain(path)
	if err != nil {
		return nil, stat, err
	}
	defer unix.Close(fd)
	if stat.Size > limit {
		return nil, stat, d.failure("read", path, unix.EFBIG)
	}
	data := make([]byte, stat.Size)
	for done := 0; done < len(data); {
		n, err := unix.Read(fd, data[done:])
		if n == 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return nil, stat, d.failure("read", path, err)
		}
		done += max(n, 0)
	}
	return data, stat, nil
}

// Create makes a new file in d itself.
func (d *Dir) Create(name string) (*os.File, error) {
	fd, err := unix.Openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return nil, d.failure("create", name, err)
	}
	return os.NewFile(uintptr(fd), filepath.Join(d.root, d.Path, name)), nil
}

// Overwrite empties a plain file in d itself, and opens it for writing.
func (d *Dir) Overwrite(name string) (*os.File, error) {
	fd, err := d.open(name, unix.O_WRONLY|unix.O_TRUNC|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(d.root, d.Path, name)), nil
}

// ChmodDir sets the permissions of a folder in d itself.
func (d *Dir) ChmodDir(name string, mode fs.FileMode) error {
	return d.In(name, func(sub *Dir) error {
		return d.failure("set the mode of", name, unix.Fchmod(sub.fd, uint32(mode.Perm())))
	})
}

// Chmod sets the mode of an entry that is no link, in a tree that no box is writing.
func (d *Dir) Chmod(name string, mode uint32) error {
	return d.failure("set the mode of", name, unix.Fchmodat(d.fd, name, mode, 0))
}

// WriteFile makes a new file in d itself, with its content.
func (d *Dir) WriteFile(name string, data []byte) error {
	file, err := d.Create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// ReplacePrefix overwrites the start of a plain file, if that is old, with a text
// of the same length.
func (d *Dir) ReplacePrefix(name, old, replacement string) error {
	stat, err := d.Stat(name)
	if err != nil || !IsRegular(&stat) {
		return err
	}
	fd, err := d.open(name, unix.O_RDWR|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	start := make([]byte, len(old))
	_, err = unix.Pread(fd, start, 0)
	if err == nil && string(start) == old {
		_, err = unix.Pwrite(fd, []byte(replacement), 0)
	}
	return d.failure("write", name, err)
}

// SetModified sets an entry's modification time.
func (d *Dir) SetModified(name string, to unix.Timespec) error {
	times := []unix.Timespec{{Nsec: portable.TimeOmit}, to}
	return d.failure("set the time of", name, unix.UtimesNanoAt(d.fd, name, times, unix.AT_SYMLINK_NOFOLLOW))
}

// Readlink returns where the link called name leads.
func (d *Dir) Readlink(name string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(d.fd, name, buffer[:])
	return string(buffer[:max(n, 0)]), d.failure("read link", name, err)
}

// Rename moves an entry of d into another open folder.
func (d *Dir) Rename(name string, to *Dir, newName string) error {
	return d.failure("move", name, unix.Renameat(d.fd, name, to.fd, newName))
}

// Link gives an entry of d a second name in another open folder.
func (d *Dir) Link(name string, to *Dir) error {
	return d.failure("link", name, unix.Linkat(d.fd, name, to.fd, name, 0))
}

// Unlink deletes an entry that is a file, a link or an empty folder.
func (d *Dir) Unlink(name string) error {
	err := unix.Unlinkat(d.fd, name, 0)
	if errors.Is(err, portable.UnlinkedFolder) {
		err = unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return d.failure("delete", name, err)
}

// At calls do with the folder that holds path, and the name in it.
func (d *Dir) At(path string, do func(parent *Dir, name string) error) error {
	return d.In(filepath.Dir(path), func(parent *Dir) error { return do(parent, filepath.Base(path)) })
}

// MakeAt is At, but creates the folders on the way.
func (d *Dir) MakeAt(path string, do func(parent *Dir, name string) error) error {
	parent, err := d.makeSub(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return do(parent, filepath.Base(path))
}

// Make creates a folder at any depth below d, unless it is there.
func (d *Dir) Make(path string) error {
	sub, err := d.makeSub(path)
	if err == nil {
		sub.Close()
	}
	return err
}

// Absent reports whether err means that there is nothing at a path, short of
// following a link.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// Mkdir makes a new folder in d itself. The umask applies to its mode.
func (d *Dir) Mkdir(name string, mode uint32) error {
	return d.failure("create", name, unix.Mkdirat(d.fd, name, mode))
}

// Symlink makes a new link in d itself.
func (d *Dir) Symlink(target, name string) error {
	return d.failure("create", name, unix.Symlinkat(target, d.fd, name))
}

// LinkFrom gives the file at path a second name in d itself.
func (d *Dir) LinkFrom(path, name string) error {
	return d.failure("link", name, unix.Linkat(unix.AT_FDCWD, path, d.fd, name, 0))
}
