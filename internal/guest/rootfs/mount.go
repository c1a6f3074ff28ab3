//go:build linux

package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// A detachedMount is a copy of a host's mount that is not attached anywhere yet.
type detachedMount struct {
	tree   int // noTree stands for an empty, read-only folder
	target string
	isDir  bool
}

const noTree = -1

func cloneBind(b Bind) (detachedMount, error) {
	if b.Source == "" {
		return detachedMount{noTree, string(b.Target), true}, nil
	}
	attributes := uint64(unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV)
	if b.ReadOnly {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	m := detachedMount{target: string(b.Target)}
	var stat unix.Stat_t
	// The path was resolved and approved earlier. A link in it now was planted since, perhaps by a box.
	source, err := portable.OpenNoLinks(string(b.Source), unix.O_PATH)
	if err == nil {
		defer unix.Close(source)
		err = unix.Fstat(source, &stat)
	}
	if err == nil {
		m.isDir = stat.Mode&unix.S_IFMT == unix.S_IFDIR
		m.tree, err = cloneTree(source, "", attributes)
	}
	if err != nil {
		return m, fmt.Errorf("mount %s: %w", b.Source, err)
	}
	return m, nil
}

// cloneTree copies the mounts at and below a path, adding attributes to all.
func cloneTree(dir int, path string, attributes uint64) (int, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(dir, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return noTree, err
	}
	return tree, unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: attributes})
}

func (m detachedMount) mountPoint() Entry {
	if m.isDir {
		return Folder(m.target, 0o755)
	}
	return File(m.target, "")
}

// attach must run inside the box's root, where links can only lead into the box.
func (m detachedMount) attach() error {
	target, err := securejoin.SecureJoin("/", m.target)
	if err == nil && (target == "/" || state.Within(target, "/proc")) {
		err = fmt.Errorf("it is a link to %s", target)
	}
	if err == nil {
		err = m.attachAt(target)
	}
	if errors.Is(err, fs.ErrNotExist) {
		// The scaffold's mount point does not show inside another mount or behind a link.
		err = m.createMountPoint(target)
		if err == nil {
			err = m.attachAt(target)
		}
	}
	switch {
	case errors.Is(err, unix.EROFS):
		return fmt.Errorf("cannot mount at %s, which does not exist in the read-only folder above it: create it there or choose another path", m.target)
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOTDIR):
		return fmt.Errorf("cannot mount at %s: a file goes only over a file, and a folder over a folder", m.target)
	case err != nil:
		return fmt.Errorf("cannot mount at %s: %w", m.target, err)
	}
	return nil
}

func (m detachedMount) attachAt(target string) error {
	if m.tree == noTree {
		return unix.Mount("tmpfs", target, "tmpfs", unix.MS_RDONLY, "")
	}
	if err := unix.MoveMount(m.tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return err
	}
	return unix.Close(m.tree)
}

func (m detachedMount) createMountPoint(target string) error {
	if m.isDir {
		return os.MkdirAll(target, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return unix.Mknod(target, unix.S_IFREG|0o644, 0)
}

// BindAt mounts a host path at a target that it creates. It calls adjust with the
// mount's descriptor before that is attached.
func BindAt(source wire.Text, target string, adjust func(tree int) error) error {
	m, err := cloneBind(Bind{Source: source})
	if err != nil {
		return err
	}
	defer unix.Close(m.tree)
	if err := adjust(m.tree); err != nil {
		return err
	}
	if err := m.createMountPoint(target); err != nil {
		return err
	}
	if err := unix.MoveMount(m.tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount %s: %w", source, err)
	}
	return nil
}
