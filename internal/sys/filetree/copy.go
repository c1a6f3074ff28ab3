package filetree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// A Copier copies files, links and folders with their permissions and times.
// Set-ID bits, sockets, pipes and devices are left out. Where the filesystem
// can share a file's blocks, it does. The callbacks are optional, and are
// called from several goroutines with a path from the source's root.
type Copier struct {
	Skip   func(path string) bool
	Copied func(path string, original, duplicate *unix.Stat_t)
	// Modified gives a copy another time than its original's.
	Modified func(path string, original *unix.Stat_t) unix.Timespec
}

func (c Copier) timeOf(from *Dir, name string, original *unix.Stat_t) unix.Timespec {
	if c.Modified == nil {
		return original.Mtim
	}
	return c.Modified(strings.TrimSuffix(from.Path+name, "/"), original)
}

// Tree copies the contents of from into the empty or missing folder to.
func (c Copier) Tree(ctx context.Context, from, to string) error {
	return Between(from, to, func(from, to *Dir) error { return c.contents(ctx, from, to) })
}

// Missing copies what the folder to lacks of from, at any depth. It replaces nothing.
func (c Copier) Missing(ctx context.Context, from, to string) error {
	return Between(from, to, func(from, to *Dir) error { return c.missing(ctx, from, to) })
}

func (c Copier) missing(ctx context.Context, from, to *Dir) error {
	entries, err := from.Read()
	if err != nil {
		return err
	}
	var folders []string
	for _, entry := range entries {
		switch {
		case c.Skip != nil && c.Skip(from.Path+entry.Name):
		case entry.IsDir:
			folders = append(folders, entry.Name)
		case !Has(to, entry.Name):
			if err := c.file(from, entry.Name, to, entry.Name); err != nil {
				return err
			}
		}
	}
	return from.Each(folders, func(sub *Dir) error {
		switch stat, err := to.Stat(sub.Name()); {
		case errors.Is(err, fs.ErrNotExist):
			return c.folder(ctx, sub, to, sub.Name())
		case err != nil || !IsDir(&stat):
			return err
		}
		return to.In(sub.Name(), func(to *Dir) error { return c.missing(ctx, sub, to) })
	})
}

// Between opens two trees, creating the second if need be.
func Between(from, to string, do func(from, to *Dir) error) error {
	return Walk(from, func(source *Dir) error {
		if err := os.MkdirAll(to, 0o700); err != nil {
			return err
		}
		return Walk(to, func(target *Dir) error { return do(source, target) })
	})
}

// Entry copies one entry of from, whatever it is, to a new name in to.
func (c Copier) Entry(ctx context.Context, from *Dir, name string, to *Dir, newName string) error {
	stat, err := from.Stat(name)
	if err != nil {
		return err
	} else if !IsDir(&stat) {
		return c.file(from, name, to, newName)
	}
	return from.Each([]string{name}, func(sub *Dir) error { return c.folder(ctx, sub, to, newName) })
}

func (c Copier) folder(ctx context.Context, from, parent *Dir, name string) error {
	if err := parent.Mkdir(name, 0o700); err != nil {
		return err
	}
	return parent.In(name, func(to *Dir) error { return c.contents(ctx, from, to) })
}

func (c Copier) contents(ctx context.Context, from, to *Dir) error {
	stat, statErr := from.Stat("")
	entries, err := from.Read()
	if err := errors.Join(ctx.Err(), statErr, err); err != nil {
		return err
	}
	var folders []string
	for _, entry := range entries {
		switch {
		case c.Skip != nil && c.Skip(from.Path+entry.Name):
		case entry.IsDir:
			folders = append(folders, entry.Name)
		default:
			if err := c.file(from, entry.Name, to, entry.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if err := from.Each(folders, func(sub *Dir) error { return c.folder(ctx, sub, to, sub.Name()) }); err != nil {
		return err
	}
	if c.Copied != nil && from.Path != "" {
		c.Copied(from.Path[:len(from.Path)-1], &stat, &stat)
	}
	if err := to.SetModified(".", c.timeOf(from, "", &stat)); err != nil {
		return err
	}
	return to.failure("chmod", "", unix.Fchmod(to.fd, portable.Mode(&stat)&0o1777))
}

func (c Copier) file(from *Dir, name string, to *Dir, newName string) error {
	source, stat, err := from.openPlain(name)
	switch {
	case errors.Is(err, errNotPlain), errors.Is(err, unix.ENXIO):
		return nil
	case errors.Is(err, unix.ELOOP):
		stat, err = copyLink(from, name, to, newName)
	case err == nil:
		err = to.failure("write", newName, copyPlain(source, &stat, to.fd, newName))
		_ = unix.Close(source)
	}
	if err == nil {
		err = to.SetModified(newName, c.timeOf(from, name, &stat))
	}
	if err != nil || c.Copied == nil {
		return err
	}
	duplicate, err := to.Stat(newName)
	c.Copied(from.Path+name, &stat, &duplicate)
	return err
}

func copyLink(from *Dir, name string, to *Dir, newName string) (unix.Stat_t, error) {
	stat, err := from.Stat(name)
	if err != nil {
		return stat, err
	}
	target, err := from.Readlink(name)
	if err != nil {
		return stat, err
	}
	return stat, to.Symlink(target, newName)
}

func copyPlain(source int, stat *unix.Stat_t, dir int, name string) error {
	target, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	if hasHoles := stat.Blocks*512 < stat.Size; hasHoles {
		err = copyAroundHoles(source, target, stat.Size)
	} else {
		err = copyRange(source, target, 0, stat.Size)
	}
	if err == nil {
		err = unix.Fchmod(target, portable.Mode(stat)&0o777)
	}
	return errors.Join(err, unix.Close(target))
}

func copyAroundHoles(source, target int, size int64) error {
	for end := int64(0); end < size; {
		start, err := unix.Seek(source, end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		} else if err == nil {
			end, err = unix.Seek(source, start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = unix.Seek(target, start, unix.SEEK_SET)
		}
		if err == nil {
			err = copyRange(source, target, start, end)
		}
		if err != nil {
			return err
		}
	}
	return unix.Ftruncate(target, size)
}

// copyRange appends the source's bytes from offset up to end to the target.
func copyRange(source, target int, offset, end int64) error {
	for offset < end {
		n, err := portable.CopyRange(source, target, &offset, int(min(end-offset, 1<<30)))
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return nil
}

// CopyPaths copies the given paths of one tree to the same paths in another.
func CopyPaths(ctx context.Context, source, target string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return Between(source, target, func(from, to *Dir) error {
		for _, path := range paths {
			if err := from.At(path, func(from *Dir, name string) error {
				return to.MakeAt(path, func(to *Dir, _ string) error {
					return Copier{}.Entry(ctx, from, name, to, name)
				})
			}); err != nil {
				return err
			}
		}
		return nil
	})
}
