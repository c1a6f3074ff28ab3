// Package tartree moves one file or tree through a tar stream, with the naming
// rules of cp -r. Neither side follows a link out of the tree.
package tartree

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// NameOf returns the name under which path travels: base, or "." for a path
// that ends in "/." and so means a folder's contents.
func NameOf(path, base string) string {
	if path == "." || strings.HasSuffix(path, "/.") || base == "/" {
		return "."
	}
	return base
}

// WantsDir reports whether a destination was written as a folder.
func WantsDir(path string) bool { return strings.HasSuffix(path, "/") }

// Pack writes the file or tree at path, an absolute path free of links, under
// the given name. Sockets, pipes and devices are left out.
func Pack(w io.Writer, path, name string) error {
	if _, err := os.Lstat(path); err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	buffered := bufio.NewWriterSize(w, 64<<10)
	archive := tar.NewWriter(buffered)
	if err := pack(archive, root, "./"+filepath.Base(path), name); err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func pack(archive *tar.Writer, parent *os.Root, base, name string) error {
	info, err := parent.Lstat(base)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatGNU}
	switch info.Mode().Type() {
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = parent.Readlink(base); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		return packChildren(archive, parent, base, name)
	case 0:
		file, err := parent.OpenFile(base, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, file, header.Size); err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
	}
	return nil
}

func packChildren(archive *tar.Writer, parent *os.Root, base, name string) error {
	dir, err := parent.OpenRoot(base)
	if err != nil {
		return err
	}
	defer dir.Close()
	children, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := pack(archive, dir, child.Name(), name+"/"+child.Name()); err != nil {
			return err
		}
	}
	return nil
}

// Unpack puts a stream from Pack inside path if that is a folder, and otherwise
// at path, which is absolute and free of links. The caller owns the files.
func Unpack(r io.Reader, path string, wantsDir bool) error {
	dir, rename := path, ""
	if info, err := os.Stat(path); err != nil && wantsDir {
		if err := os.Mkdir(path, 0o755); err != nil {
			return err
		}
	} else if err != nil || !info.IsDir() {
		dir, rename = filepath.Split(path)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, dirs: map[string]bool{".": true}}
	archive := tar.NewReader(bufio.NewReaderSize(r, 64<<10))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return u.finishDirs()
		} else if err != nil {
			return err
		}
		if rename != "" {
			_, rest, _ := strings.Cut(header.Name, "/")
			header.Name = rename + "/" + rest
		}
		header.Name = filepath.Clean(header.Name)
		if err := u.unpack(header, archive); err != nil {
			return err
		}
	}
}

type unpacker struct {
	root *os.Root
	dirs map[string]bool // known to be folders, not links
	made []*tar.Header   // folders that get their modes last, as they may be read-only
}

func (u *unpacker) unpack(header *tar.Header, content io.Reader) error {
	name := header.Name
	if !u.dirs[filepath.Dir(name)] {
		return fmt.Errorf("%q lies outside the folders being copied", name)
	}
	existing, err := u.root.Lstat(name)
	switch isDir := header.Typeflag == tar.TypeDir; {
	case err == nil && existing.IsDir() != isDir:
		return fmt.Errorf("cannot replace %s: one is a folder and the other is not", name)
	case isDir:
		if u.dirs[name] = true; err == nil {
			return nil
		}
		u.made = append(u.made, header)
		return u.root.Mkdir(name, 0o700)
	case err == nil && (header.Typeflag != tar.TypeReg || !existing.Mode().IsRegular()):
		// Writing through a link would change some other file.
		if err := u.root.Remove(name); err != nil {
			return err
		}
	}
	if header.Typeflag == tar.TypeSymlink {
		return u.root.Symlink(header.Linkname, name)
	}
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), u.setAttributes(header))
}

func (u *unpacker) setAttributes(header *tar.Header) error {
	return errors.Join(u.root.Chtimes(header.Name, header.ModTime, header.ModTime), u.root.Chmod(header.Name, fs.FileMode(header.Mode).Perm()))
}

func (u *unpacker) finishDirs() error {
	for _, header := range slices.Backward(u.made) {
		if err := u.setAttributes(header); err != nil {
			return err
		}
	}
	return nil
}
