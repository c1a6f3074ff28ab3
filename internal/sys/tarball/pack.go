package tarball

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/sys/filetree"
)

// NameOf returns the name under which path travels: base, or "." for a path
// that ends in "/." and so means a folder's contents.
func NameOf(path, base string) string {
	if path == "." || strings.HasSuffix(path, "/.") || base == "/" {
		return "."
	}
	return base
}

// Pack writes the file or tree at path, an absolute path free of links, under
// the given name. Sockets, pipes and devices are left out.
func Pack(w io.Writer, path, name string) error {
	if _, err := os.Lstat(path); err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	return filetree.Walk(filepath.Dir(path), func(parent *filetree.Dir) error {
		return Write(w, func(archive *tar.Writer) error { return pack(archive, parent, NameOf("", filepath.Base(path)), name) })
	})
}

func pack(archive *tar.Writer, parent *filetree.Dir, base, name string) error {
	stat, err := parent.Stat(base)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(fs.FileMode(stat.Mode).Perm()), ModTime: time.Unix(stat.Mtim.Unix()), Format: tar.FormatGNU}
	switch {
	case filetree.IsLink(&stat):
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = parent.Readlink(base); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case filetree.IsDir(&stat):
		header.Typeflag = tar.TypeDir
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		return parent.In(base, func(dir *filetree.Dir) error { return packChildren(archive, dir, name) })
	case filetree.IsRegular(&stat):
		file, err := parent.OpenFile(base)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Typeflag, header.Size = tar.TypeReg, stat.Size
		return AddFile(archive, header, file)
	}
	return nil
}

func packChildren(archive *tar.Writer, dir *filetree.Dir, name string) error {
	children, err := dir.Read()
	if err != nil {
		return err
	}
	slices.SortFunc(children, func(a, b filetree.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, child := range children {
		if err := pack(archive, dir, child.Name, name+"/"+child.Name); err != nil {
			return err
		}
	}
	return nil
}

// AddFile writes a file's header, and as much content as the header names.
func AddFile(archive *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(archive, content, header.Size); err != nil {
		return fmt.Errorf("read %s: %w", header.Name, err)
	}
	return nil
}
