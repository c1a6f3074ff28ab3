// Package layer reads and writes directories in overlay format. Owners mean
// what they mean in an image, so whatever touches them runs as a userns.Job.
package layer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/portable"
)

const (
	overlayPrefix = "user.overlay."
	opaqueXattr   = overlayPrefix + "opaque"
	mostLinks     = 40
)

// A View shows directories as an overlay mount would, without mounting them.
// No link leads out of it, even if someone swaps files while it is read.
type View struct {
	// Consulted, if set, hears of each directory that is looked into, from any
	// goroutine. While their stamps stay, every name leads where it did.
	Consulted func(dir *Node)

	roots  []int           // topmost first
	top    filestamp.Stamp // of the topmost root
	ignore rules
	filter Filter
}

// A Node is a file of a View.
type Node struct {
	Path     string // from the root, which is "."
	Mode     uint32 // type and permissions
	UID, GID uint32
	Stamp    filestamp.Stamp
	HasLinks bool   // it is a file with several names
	Children []Node // after Load, sorted

	roots    []int // the layers that hold it: one, unless it is a merged directory
	lastRule int32 // how many rules lead up to the last that matches it or a parent
	ignored  bool  // a directory that is there only for what a "!" rule brings back
}

func (n *Node) IsDir() bool     { return n.Mode&unix.S_IFMT == unix.S_IFDIR }
func (n *Node) IsRegular() bool { return n.Mode&unix.S_IFMT == unix.S_IFREG }
func (n *Node) IsSymlink() bool { return n.Mode&unix.S_IFMT == unix.S_IFLNK }

// A Source is what a View shows.
type Source struct {
	Dirs   []string // lowest first
	Ignore []string // .dockerignore patterns
	// Context marks a folder of the host, whose owners and attributes are not
	// copied. Its path was approved free of links, and must still be so.
	Context bool
	Filter  Filter `json:",omitzero"`
}

// Open shows layers, lowest first.
func Open(dirs ...string) (*View, error) { return Source{Dirs: dirs}.Open() }

func (s Source) Open() (*View, error) {
	open := func(path string, flags int) (int, error) { return unix.Open(path, flags|unix.O_CLOEXEC, 0) }
	if s.Context {
		open = portable.OpenNoLinks
	}
	rules, err := newRules(s.Ignore)
	if err != nil {
		return nil, fmt.Errorf("bad pattern in .dockerignore: %w", err)
	}
	view := &View{ignore: rules, filter: s.Filter}
	for _, dir := range slices.Backward(s.Dirs) {
		fd, err := open(dir, portable.PathOnly|unix.O_DIRECTORY)
		if err != nil {
			view.Close()
			return nil, pathError("open", dir, err)
		}
		view.roots = append(view.roots, fd)
	}
	view.top = view.Restat(".")
	return view, nil
}

// Close ends the view and its nodes.
func (v *View) Close() { closeAll(v.roots) }

func (v *View) Root() Node {
	return Node{Path: ".", Mode: unix.S_IFDIR | 0o755, Stamp: v.top, roots: v.roots}
}

// IsLocalDisk reports whether the view is of one folder, whose stamps can be
// relied on. Those of network and FUSE filesystems cannot.
func (v *View) IsLocalDisk() bool { return len(v.roots) == 1 && portable.IsLocalDisk(v.roots[0]) }

// Restat returns the Stamp that a path has now in the topmost layer, or the zero Stamp.
func (v *View) Restat(path string) filestamp.Stamp {
	var stat unix.Stat_t
	if len(v.roots) == 0 || unix.Fstatat(v.roots[0], path, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return filestamp.Stamp{}
	}
	return filestamp.Of(&stat)
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// openBeneath has the kernel refuse any link on the way.
func openBeneath(root int, name string, flags int) (int, error) {
	fd, err := portable.OpenBeneath(root, name, flags)
	return fd, pathError("open", name, err)
}

// openLayers opens a directory in each layer that holds it.
func (v *View) openLayers(n *Node, flags int) ([]int, error) {
	if v.Consulted != nil && len(n.roots) > 0 {
		v.Consulted(n)
	}
	fds := make([]int, 0, len(n.roots))
	for _, root := range n.roots {
		fd, err := openBeneath(root, n.Path, flags|unix.O_DIRECTORY)
		if err != nil {
			closeAll(fds)
			return nil, err
		}
		fds = append(fds, fd)
	}
	return fds, nil
}

// Child looks up one name in a directory, without following it.
func (v *View) Child(dir *Node, name string) (child Node, found bool, err error) {
	fds, err := v.openLayers(dir, portable.PathOnly)
	if err != nil {
		return child, false, err
	}
	defer closeAll(fds)
	found, err = v.lookUp(dir, fds, name, &child)
	return child, found, err
}

func (v *View) lookUp(dir *Node, fds []int, name string, child *Node) (found bool, err error) {
	*child = Node{Path: name}
	if dir.Path != "." {
		child.Path = dir.Path + "/" + name
	}
	child.lastRule, child.ignored = v.ignore.decide(child.Path, dir.lastRule)
	if child.ignored && !v.ignore.mayRestore(child.Path, child.lastRule) {
		return false, nil
	}
	for i, fd := range fds {
		var stat unix.Stat_t
		if err := unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return false, pathError("read", child.Path, err)
		}
		kind := stat.Mode & unix.S_IFMT
		switch {
		case found && kind != unix.S_IFDIR:
			return true, nil
		case found:
			child.roots = append(child.roots, dir.roots[i])
		case kind == unix.S_IFCHR || kind == unix.S_IFBLK || kind == unix.S_IFSOCK:
			return false, nil // a whiteout, or something that images do without
		default:
			found = true
			child.Mode, child.UID, child.GID, child.Stamp = portable.Mode(&stat), stat.Uid, stat.Gid, filestamp.Of(&stat)
			child.roots = dir.roots[i : i+1 : i+1]
		}
		if kind != unix.S_IFDIR {
			child.HasLinks = stat.Nlink > 1
			return !child.ignored, nil
		}
		if i < len(fds)-1 && isOpaque(fd, name) {
			break
		}
	}
	return found, nil
}

func isOpaque(parent int, name string) bool {
	fd, err := openBeneath(parent, name, unix.O_DIRECTORY)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var value [1]byte
	_, err = unix.Fgetxattr(fd, opaqueXattr, value[:])
	return err == nil && value[0] == 'y'
}

// Resolve follows every link in name as if the view were the root. If nothing
// is there, the node has just the Path where it would be.
func (v *View) Resolve(name string) (node Node, found bool, err error) {
	trail := []Node{v.Root()}
	rest := strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		part, here := rest[0], &trail[len(trail)-1]
		rest = rest[1:]
		switch {
		case part == "" || part == ".":
			continue
		case part == "..":
			trail = trail[:max(1, len(trail)-1)]
			continue
		case here.Mode != 0 && !here.IsDir():
			return node, false, pathError("look in", "/"+here.Path, unix.ENOTDIR)
		}
		child, found, err := v.Child(here, part)
		if err != nil {
			return node, false, err
		}
		if !found {
			child = Node{Path: child.Path}
		}
		if !child.IsSymlink() {
			trail = append(trail, child)
			continue
		}
		if links++; links > mostLinks {
			return node, false, pathError("follow", name, unix.ELOOP)
		}
		target, err := child.Readlink()
		if err != nil {
			return node, false, err
		}
		if path.IsAbs(target) {
			trail = trail[:1]
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	node = trail[len(trail)-1]
	return node, node.Mode != 0, nil
}

// Open opens a plain file or a directory.
func (n *Node) Open() (*os.File, error) {
	fd, err := n.open()
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), n.Path), nil
}

// open does not hang if a named pipe has taken the file's place.
func (n *Node) open() (int, error) { return openBeneath(n.roots[0], n.Path, unix.O_NONBLOCK) }

func (n *Node) Readlink() (string, error) {
	fd, err := openBeneath(n.roots[0], n.Path, portable.PathOnly|unix.O_NOFOLLOW)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	var target [unix.PathMax]byte
	size, err := unix.Readlinkat(fd, "", target[:])
	if err != nil {
		return "", pathError("read link", n.Path, err)
	}
	return string(target[:size]), nil
}

// WriteContent writes out a plain file's bytes or a link's target.
func (n *Node) WriteContent(to io.Writer, buffer []byte) error {
	if n.IsSymlink() {
		target, err := n.Readlink()
		if err == nil {
			_, err = io.WriteString(to, target)
		}
		return err
	}
	if !n.IsRegular() {
		return nil
	}
	fd, err := n.open()
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = io.CopyBuffer(to, descriptor(fd), buffer)
	return pathError("read", n.Path, err)
}
