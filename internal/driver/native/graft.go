//go:build linux

package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/state"
)

// A graft is a detached mount on its way into the box.
type graft struct {
	tree   int // noFile stands for an empty, read-only folder
	target string
	isDir  bool
}

// openWithoutLinks opens a host path that was resolved and approved earlier. A
// link in it now was planted since, perhaps by a box.
func openWithoutLinks(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func graftOf(b bind) (graft, error) {
	if b.Source == "" {
		return graft{noFile, string(b.Target), true}, nil
	}
	attributes := uint64(unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV)
	if b.ReadOnly {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	g := graft{target: string(b.Target)}
	var stat unix.Stat_t
	source, err := openWithoutLinks(string(b.Source))
	if err == nil {
		defer unix.Close(source)
		err = unix.Fstat(source, &stat)
	}
	if err == nil {
		g.isDir = stat.Mode&unix.S_IFMT == unix.S_IFDIR
		g.tree, err = cloneTree(source, "", attributes)
	}
	if err != nil {
		return g, fmt.Errorf("mount %s: %w", b.Source, err)
	}
	return g, nil
}

// cloneTree copies the mounts at and below a path, adding attributes to all.
func cloneTree(dir int, path string, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(dir, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return noFile, err
	}
	return tree, unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: attributes})
}

func (g graft) mountPoint() entry {
	if g.isDir {
		return dirEntry(g.target, 0o755)
	}
	return fileEntry(g.target, "")
}

// attach mounts the graft. It runs inside the box's root.
func (g graft) attach() error {
	target, err := securejoin.SecureJoin("/", g.target)
	if err == nil && (target == "/" || state.Within(target, "/proc")) {
		err = fmt.Errorf("it is a link to %s", target)
	}
	if err == nil {
		err = g.attachAt(target)
	}
	if errors.Is(err, fs.ErrNotExist) {
		// The scaffold has no say inside another mount or behind a link.
		if err = g.createMountPoint(target); err == nil {
			err = g.attachAt(target)
		}
	}
	switch {
	case errors.Is(err, unix.EROFS):
		return fmt.Errorf("cannot mount at %s, which does not exist in the read-only folder above it: create it there or choose another path", g.target)
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("cannot mount at %s: a file goes only over a file, and a folder over a folder", g.target)
	case err != nil:
		return fmt.Errorf("cannot mount at %s: %w", g.target, err)
	}
	return nil
}

func (g graft) attachAt(target string) error {
	if g.tree == noFile {
		return unix.Mount("tmpfs", target, "tmpfs", unix.MS_RDONLY, "")
	}
	if err := unix.MoveMount(g.tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	return unix.Close(g.tree)
}

func (g graft) createMountPoint(target string) error {
	if g.isDir {
		return os.MkdirAll(target, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return unix.Mknod(target, unix.S_IFREG|0o644, 0)
}
