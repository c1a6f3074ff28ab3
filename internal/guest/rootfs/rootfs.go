//go:build linux

package rootfs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/wire"
)

// Build moves this process into the box's filesystem, and returns a listener for
// each of the layout's sockets. The archive holds the contents of Packed entries.
func Build(l Layout, archive *os.File) ([]*os.File, error) {
	unix.Umask(0)
	defer unix.Umask(0o022)
	if err := MakeMountsPrivate(); err != nil {
		return nil, err
	}
	// Sources are taken first, so that none includes a mount of ours.
	var mounts []detachedMount
	for _, b := range l.Binds {
		m, err := cloneBind(b)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, m)
	}
	stage := string(l.Dir)
	disk, err := openDirs(slices.Concat([]wire.Text{l.Dir + "/" + ChangesName, l.Dir + "/" + WorkName}, l.Layers))
	if err != nil {
		return nil, err
	}
	// The scaffold lives in memory: it costs no disk writes, and stays out of the box's changes.
	if err := Mount("tmpfs", stage, unix.MS_NODEV, "mode=0755"); err != nil {
		return nil, err
	}
	listeners, socketMounts, err := listenInStage(stage, l.Sockets)
	if err != nil {
		return nil, err
	}
	mounts = append(mounts, socketMounts...)
	root := filepath.Join(stage, "root")
	if err := mountOverlay(l, archive, root, disk, mounts); err != nil {
		return nil, err
	}
	// The kernel mounts /proc and /sys only while the host's are still in view.
	if err := mountKernelFilesystems(root, l.WholeProc, l.SharedMemory); err != nil {
		return nil, err
	}
	if err := pivot(root); err != nil {
		return nil, err
	}
	// With the host out of reach, links in a target can only lead into the box.
	for _, m := range mounts {
		if err := m.attach(); err != nil {
			return nil, err
		}
	}
	for _, container := range l.Containers {
		if err := container.furnish(); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(string(l.Workdir), 0o755); err != nil {
		return nil, fmt.Errorf("create the working directory: %w", err)
	}
	return listeners, nil
}

// MakeMountsPrivate keeps later mounts from showing on the host, or the other way round.
func MakeMountsPrivate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return PrivilegeError{fmt.Errorf("make the box's mounts private: %w", err)}
	}
	return nil
}

// Mount mounts a new filesystem of a type that needs no device.
func Mount(fstype, target string, flags uintptr, options string) error {
	if err := unix.Mount(fstype, target, fstype, flags, options); err != nil {
		return PrivilegeError{fmt.Errorf("mount the box's %s: %w", fstype, err)}
	}
	return nil
}

func openDirs(paths []wire.Text) ([]int, error) {
	var fds []int
	for _, path := range paths {
		fd, err := unix.Open(string(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: string(path), Err: err}
		}
		fds = append(fds, fd)
	}
	return fds, nil
}

func listenInStage(stage string, targets []wire.Text) (listeners []*os.File, mounts []detachedMount, err error) {
	for i, target := range targets {
		path := filepath.Join(stage, "socket"+strconv.Itoa(i))
		listener, err := wire.Listen(path)
		if err != nil {
			return nil, nil, err
		}
		tree, err := cloneTree(unix.AT_FDCWD, path, 0)
		if err != nil {
			return nil, nil, err
		}
		listeners, mounts = append(listeners, listener), append(mounts, detachedMount{tree: tree, target: string(target)})
	}
	return listeners, mounts, nil
}

// mountOverlay stacks the box's changes, a scaffold, the image and another
// scaffold. It closes disk: the changes, the work folder, then the layers.
func mountOverlay(l Layout, archive *os.File, root string, disk []int, mounts []detachedMount) error {
	below := l.Below
	for _, m := range mounts {
		below = append(below, m.mountPoint())
	}
	aboveDir, belowDir := l.Dir+"/above", l.Dir+"/below"
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	if err := l.writeScaffold(archive, string(aboveDir), l.Above); err != nil {
		return err
	}
	if err := l.writeScaffold(archive, string(belowDir), below); err != nil {
		return err
	}
	scaffolds, err := openDirs([]wire.Text{aboveDir, belowDir})
	if err != nil {
		return err
	}
	// Descriptor numbers as paths need no escaping, and hundreds fit the options.
	if err := unix.Chdir("/proc/self/fd"); err != nil {
		return err
	}
	lower := []string{strconv.Itoa(scaffolds[0])}
	for _, layer := range slices.Backward(disk[2:]) {
		lower = append(lower, strconv.Itoa(layer))
	}
	options := fmt.Sprintf("userxattr,upperdir=%d,workdir=%d,lowerdir=%s:%d", disk[0], disk[1], strings.Join(lower, ":"), scaffolds[1])
	if l.Volatile {
		// Without this, unmounting syncs the whole disk.
		options += ",volatile"
	}
	err = Mount("overlay", root, unix.MS_NODEV, options)
	for _, fd := range append(disk, scaffolds...) {
		_ = unix.Close(fd)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s must be on a local filesystem such as ext4, XFS or Btrfs, not on NFS or another overlay; "+
			"a link to such a folder will do", err, l.Dir)
	}
	return nil
}

func pivot(root string) error {
	if err := unix.Chdir(root); err != nil {
		return err
	}
	// Our binary lies on these mounts, and /proc/self/exe would lead the box there.
	sealed := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOEXEC}
	oldRoot, err := openDirs([]wire.Text{"/"})
	if err != nil {
		return err
	}
	defer unix.Close(oldRoot[0])
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("enter the box's root: %w", err)
	}
	if err := unix.MountSetattr(oldRoot[0], "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &sealed); err != nil {
		return fmt.Errorf("seal the host's mounts: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("drop the host's mounts: %w", err)
	}
	return unix.Chdir("/")
}

// A PrivilegeError is the failure of a call that needs power over the box's
// namespaces. The system's rules on those may explain it.
type PrivilegeError struct{ Err error }

func (e PrivilegeError) Error() string { return e.Err.Error() }
