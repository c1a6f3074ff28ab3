//go:build linux

package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/wire"
)

// A Container is a folder of the box that commands can have as their root.
type Container struct {
	Root wire.Text
	// Binds have paths of the box as their sources, and paths below Root as their targets.
	Binds []Bind
}

// furnish must run inside the box's root, so that nothing but the box's own mounts can be shown.
func (c Container) furnish() error {
	var shared []Bind
	for _, path := range []wire.Text{"/proc", "/sys", "/dev", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"} {
		shared = append(shared, Bind{Source: path, Target: path})
	}
	for _, b := range slices.Concat(shared, c.Binds) {
		if err := c.show(b); err != nil {
			return fmt.Errorf("mount %s at %s in the container %s: %w", b.Source, b.Target, c.Root, err)
		}
	}
	return nil
}

// show leaves out a source that does not exist, such as a database's ignored folder.
func (c Container) show(b Bind) error {
	source, err := securejoin.SecureJoin("/", string(b.Source))
	if err != nil {
		return err
	}
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	target, err := securejoin.SecureJoin(string(c.Root), string(b.Target))
	if err != nil {
		return err
	}
	var attributes uint64
	if b.ReadOnly {
		attributes = unix.MOUNT_ATTR_RDONLY
	}
	// The copy is recursive, so whatever is covered in the box is covered here.
	m := detachedMount{isDir: info.IsDir()}
	if m.tree, err = cloneTree(unix.AT_FDCWD, source, attributes); err != nil {
		return err
	}
	if err := m.createMountPoint(target); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return m.attachAt(target)
}
