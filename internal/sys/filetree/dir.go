// Package filetree walks, copies, moves and deletes large trees on every core.
// A box may be changing them meanwhile, so nothing below a root is ever reached
// through a link.
package filetree

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// A Dir is an open folder of a tree.
type Dir struct {
	// Path leads from the root to here. It is empty or ends in a slash.
	Path    string
	root    string
	fd      int
	workers chan struct{}
}

// An Entry is a name in a Dir.
type Entry struct {
	Name  string
	IsDir bool
}

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

// Open opens the root of a tree.
func Open(root string) (*Dir, error) {
	fd, err := unix.Open(root, dirFlags, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: root, Err: err}
	}
	// More workers than cores, since one that waits for its subfolders is idle.
	return &Dir{root: root, fd: fd, workers: make(chan struct{}, 4*runtime.GOMAXPROCS(0))}, nil
}

// Walk opens root for visit, which goes deeper with Each.
func Walk(root string, visit func(*Dir) error) error {
	dir, err := Open(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	return visit(dir)
}

func (d *Dir) Close() { _ = unix.Close(d.fd) }

func (d *Dir) failure(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: filepath.Join(d.root, d.Path, name), Err: err}
}

func (d *Dir) open(path string, flags int) (int, error) {
	fd, err := portable.OpenBeneath(d.fd, path, flags)
	return fd, d.failure("open", path, err)
}

// Sub opens a folder at any depth below d.
func (d *Dir) Sub(path string) (*Dir, error) { return d.sub(path, dirFlags) }

// Peek is In for a visit that only describes entries, for which a folder opens faster.
func (d *Dir) Peek(path string, visit func(*Dir)) error {
	sub, err := d.sub(path, dirFlags|portable.PathOnly)
	if err != nil {
		return err
	}
	defer sub.Close()
	visit(sub)
	return nil
}

func (d *Dir) sub(path string, flags int) (*Dir, error) {
	if len(d.Path)+len(path) > unix.PathMax {
		return nil, d.failure("open", "…", unix.ENAMETOOLONG)
	}
	fd, err := d.open(path, flags)
	if err != nil {
		return nil, err
	}
	sub := &Dir{Path: d.Path, root: d.root, fd: fd, workers: d.workers}
	if path != "." {
		sub.Path += path + "/"
	}
	return sub, nil
}

// makeSub is Sub for a folder that may have to be created.
func (d *Dir) makeSub(path string) (*Dir, error) {
	sub, err := d.Sub(path)
	if !errors.Is(err, fs.ErrNotExist) || path == "." {
		return sub, err
	}
	parent, err := d.makeSub(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := unix.Mkdirat(parent.fd, filepath.Base(path), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, d.failure("create", path, err)
	}
	return parent.Sub(filepath.Base(path))
}

// Read lists the folder, once, in no order.
func (d *Dir) Read() ([]Entry, error) {
	const lengthAt, typeAt, nameAt = portable.EntryLengthAt, portable.EntryTypeAt, portable.EntryNameAt
	var entries []Entry
	var buffer [8 << 10]byte
	for {
		n, err := portable.ReadEntries(d.fd, buffer[:])
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ENOENT):
			return entries, nil // deleted since it was opened, and so empty
		case n <= 0:
			return entries, d.failure("read", "", err)
		}
		for rest := buffer[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			entry := Entry{string(rest[nameAt : nameAt+bytes.IndexByte(rest[nameAt:], 0)]), rest[typeAt] == unix.DT_DIR}
			if entry.Name == "." || entry.Name == ".." {
				continue
			}
			if rest[typeAt] == unix.DT_UNKNOWN {
				stat, _ := d.Stat(entry.Name)
				entry.IsDir = IsDir(&stat)
			}
			entries = append(entries, entry)
		}
	}
}

// Stat describes an entry, or with an empty name the folder itself.
func (d *Dir) Stat(name string) (unix.Stat_t, error) {
	var stat unix.Stat_t
	err := portable.StatAt(d.fd, name, &stat)
	return stat, d.failure("stat", name, err)
}

// QuickStat is Stat for a loop over a whole tree; see portable.QuickStatAt.
func (d *Dir) QuickStat(name string) (stat unix.Stat_t, found bool) {
	found = portable.QuickStatAt(d.fd, name, &stat)
	return stat, found
}

func IsDir(stat *unix.Stat_t) bool     { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }
func IsRegular(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFREG }
func IsLink(stat *unix.Stat_t) bool    { return stat.Mode&unix.S_IFMT == unix.S_IFLNK }

// Each visits the named subfolders side by side. Those that have vanished are
// passed over, and one that fails does not stop the others.
func (d *Dir) Each(names []string, visit func(*Dir) error) error {
	var group sync.WaitGroup
	failures := make([]error, len(names))
	enter := func(i int) {
		sub, err := d.Sub(names[i])
		if err == nil {
			defer sub.Close()
			failures[i] = visit(sub)
		} else if !errors.Is(err, fs.ErrNotExist) {
			failures[i] = err
		}
	}
	for i := range names {
		if i == len(names)-1 {
			enter(i)
			break
		}
		select {
		case d.workers <- struct{}{}:
			group.Go(func() { enter(i); <-d.workers })
		default:
			enter(i)
		}
	}
	group.Wait()
	return cmp.Or(failures...)
}

// Descend calls visit for each entry of d, and does the same in each subfolder
// for which visit returns true. Folders are visited side by side. An error ends
// the work in its own folder only.
func (d *Dir) Descend(visit func(dir *Dir, entry Entry) (enter bool, err error)) error {
	entries, err := d.Read()
	if err != nil {
		return err
	}
	var folders []string
	for _, entry := range entries {
		enter, err := visit(d, entry)
		if err != nil {
			return err
		}
		if enter {
			folders = append(folders, entry.Name)
		}
	}
	return d.Each(folders, func(sub *Dir) error { return sub.Descend(visit) })
}

// Name is the folder's own name.
func (d *Dir) Name() string { return filepath.Base(d.Path) }

// Descend opens root, and visits all that is below it as [Dir.Descend] does.
func Descend(root string, visit func(dir *Dir, entry Entry) (enter bool, err error)) error {
	return Walk(root, func(top *Dir) error { return top.Descend(visit) })
}
