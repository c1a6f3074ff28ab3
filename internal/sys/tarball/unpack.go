package tarball

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
)

// WantsDir reports whether a destination was written as a folder.
func WantsDir(path string) bool { return strings.HasSuffix(path, "/") }

// Unpack follows the naming rules of cp -r. It puts a stream of one file or tree
// inside path if that is a folder, and otherwise at path, which is absolute and
// free of links. The caller owns the files. Pipes and devices are left out.
func Unpack(r io.Reader, path string, wantsDir bool) error {
	u := unpacker{types: map[string]byte{".": tar.TypeDir}}
	if info, err := os.Stat(path); err != nil && wantsDir {
		if err := os.Mkdir(path, 0o755); err != nil {
			return err
		}
	} else if err != nil || !info.IsDir() {
		path, u.top = filepath.Split(path)
	}
	return filetree.Walk(path, func(root *filetree.Dir) error {
		u.root = root
		if err := Read(r, u.unpack); err != nil {
			return err
		}
		return u.finishDirs()
	})
}

type unpacker struct {
	root  *filetree.Dir
	top   string          // if set, replaces the first part of every name
	types map[string]byte // of the entries so far, by name
	made  []*tar.Header   // folders that get their modes last, as they may be read-only
}

func (u *unpacker) localName(name string) string {
	if u.top != "" {
		_, rest, _ := strings.Cut(name, "/")
		name = u.top + "/" + rest
	}
	return filepath.Clean(name)
}

func (u *unpacker) unpack(header *tar.Header, content io.Reader) error {
	header.Name = u.localName(header.Name)
	if header.Name == "." && header.Typeflag == tar.TypeDir {
		return nil
	}
	if !IsBelow(header.Name) || u.types[filepath.Dir(header.Name)] != tar.TypeDir {
		return fmt.Errorf("%q lies outside the folders being copied", header.Name)
	}
	switch header.Typeflag {
	case tar.TypeFifo, tar.TypeChar, tar.TypeBlock:
		return nil
	case tar.TypeSymlink:
		content = nil
	case tar.TypeLink:
		// A container's own tar sends these. Each name becomes a file of its own.
		first := u.localName(header.Linkname)
		if u.types[first] != tar.TypeReg || first == header.Name {
			return fmt.Errorf("%q is a hard link to %q, which is not among the files being copied", header.Name, header.Linkname)
		}
		file, err := u.root.OpenFile(first)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	}
	u.types[header.Name] = header.Typeflag
	return u.root.At(header.Name, func(dir *filetree.Dir, name string) error { return u.put(dir, name, header, content) })
}

func (u *unpacker) put(dir *filetree.Dir, name string, header *tar.Header, content io.Reader) error {
	f := File{Target: header.Linkname, Content: content, Mode: fs.FileMode(header.Mode), Modified: header.ModTime.UnixNano()}
	existing, err := dir.Stat(name)
	exists, isDir := err == nil, header.Typeflag == tar.TypeDir
	switch {
	case exists && filetree.IsDir(&existing) != isDir:
		return fmt.Errorf("cannot replace %s: one is a folder and the other is not", header.Name)
	case exists && isDir:
		return nil
	case isDir:
		u.made = append(u.made, header)
		return dir.Mkdir(name, 0o700)
	case !exists:
		return f.Create(dir, name)
	case header.Typeflag == tar.TypeReg && filetree.IsRegular(&existing):
		// In place, as cp does: the file may be a mount point, or protected from writing.
		file, err := dir.Overwrite(name)
		if err != nil {
			return err
		}
		return f.fill(file, dir, name)
	}
	return Replace(dir, name, func(pending string) error { return f.Create(dir, pending) })
}

func (u *unpacker) finishDirs() error {
	for _, header := range slices.Backward(u.made) {
		err := u.root.At(header.Name, func(parent *filetree.Dir, name string) error {
			if err := parent.SetModified(name, unix.NsecToTimespec(header.ModTime.UnixNano())); err != nil {
				return err
			}
			return parent.ChmodDir(name, fs.FileMode(header.Mode))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
