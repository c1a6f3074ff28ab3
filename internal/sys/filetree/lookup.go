package filetree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// SameFile reports whether a file or link is alike in two trees.
func SameFile(a, b *Dir, path string) bool {
	describe := func(root *Dir) (text string) {
		_ = root.At(path, func(dir *Dir, name string) error {
			stat, err := dir.Stat(name)
			target, _ := dir.Readlink(name)
			text = fmt.Sprint(stat.Mode&^0o7000, stat.Size, target)
			return err
		})
		return text
	}
	if describe(a) != describe(b) {
		return false
	}
	aFile, aErr := a.OpenFile(path)
	bFile, bErr := b.OpenFile(path)
	defer aFile.Close()
	defer bFile.Close()
	if aErr != nil || bErr != nil {
		return Absent(aErr) && Absent(bErr)
	}
	aChunk, bChunk := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		n, _ := aFile.Read(aChunk)
		if m, _ := bFile.Read(bChunk); !bytes.Equal(aChunk[:n], bChunk[:m]) {
			return false
		} else if n == 0 {
			return true
		}
	}
}

// HasEntry reports whether a folder's entries include one of that name, of any type.
func HasEntry(entries []Entry, name string) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == name })
}

// EachFile visits, one at a time, all that is no folder below a path that may be missing.
func EachFile(parent *Dir, path string, visit func(*Dir, string) error) error {
	dir, err := parent.Sub(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := dir.Read()
	for _, entry := range entries {
		switch {
		case err != nil:
		case entry.IsDir:
			err = EachFile(dir, entry.Name, visit)
		default:
			err = visit(dir, entry.Name)
		}
	}
	return err
}

// StatAt describes a path below root without following a link. What is missing has mode zero.
func StatAt(root *Dir, path string) (stat unix.Stat_t) {
	_ = root.At(path, func(dir *Dir, name string) (err error) {
		stat, err = dir.Stat(name)
		return err
	})
	return stat
}

// Has reports whether a folder has an entry.
func Has(dir *Dir, name string) bool {
	_, err := dir.Stat(name)
	return err == nil
}

// Subfolders lists the folders in one that may be missing.
func Subfolders(parent *Dir, path string) ([]string, error) {
	entries, err := parent.List(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var paths []string
	for _, entry := range entries {
		if entry.IsDir {
			paths = append(paths, filepath.Join(path, entry.Name))
		}
	}
	slices.Sort(paths)
	return paths, err
}

// WalkBelow is Walk for a folder that is reached from root without following a link.
func WalkBelow(root, path string, visit func(*Dir) error) error {
	return Walk(root, func(top *Dir) error { return top.In(path, visit) })
}

// In opens a folder below d for as long as visit runs.
func (d *Dir) In(path string, visit func(*Dir) error) error {
	sub, err := d.Sub(path)
	if err != nil {
		return err
	}
	defer sub.Close()
	return visit(sub)
}

// List returns the entries of a folder below d.
func (d *Dir) List(path string) (entries []Entry, err error) {
	err = d.In(path, func(sub *Dir) error {
		entries, err = sub.Read()
		return err
	})
	return entries, err
}

// ReadBelow reads a plain file that is reached from root without following a link.
func ReadBelow(root, path string, limit int64) (data []byte, err error) {
	err = Walk(root, func(top *Dir) error {
		data, _, err = top.ReadFile(path, limit)
		return err
	})
	return data, err
}
