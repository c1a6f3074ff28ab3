//go:build linux

package native

import (
	"errors"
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

// buildRoot moves init into the box's filesystem, and returns a listener for
// each of the plan's sockets.
func buildRoot(p plan) ([]*os.File, error) {
	unix.Umask(0)
	defer unix.Umask(0o022)
	if err := makeMountsPrivate(); err != nil {
		return nil, err
	}
	// Sources are taken first, so that none includes a mount of ours.
	var grafts []graft
	for _, b := range p.Binds {
		g, err := graftOf(b)
		if err != nil {
			return nil, err
		}
		grafts = append(grafts, g)
	}
	stage := string(p.Dir)
	disk, err := openDirs(slices.Concat([]text{p.Dir + "/" + changesName, p.Dir + "/" + workName}, p.Layers))
	if err != nil {
		return nil, err
	}
	// The scaffold lives in memory: it costs no disk writes, and stays out of the box's changes.
	if err := mount("tmpfs", stage, unix.MS_NODEV, "mode=0755"); err != nil {
		return nil, err
	}
	listeners, socketGrafts, err := listenInStage(stage, p.Sockets)
	if err != nil {
		return nil, err
	}
	grafts = append(grafts, socketGrafts...)
	root := filepath.Join(stage, "root")
	if err := mountOverlay(p, root, disk, grafts); err != nil {
		return nil, err
	}
	// The kernel mounts /proc and /sys only while the host's are still in view.
	if err := mountKernelFilesystems(root, p.Nested != "", p.Limits.SharedMemory); err != nil {
		return nil, err
	}
	if err := pivot(root); err != nil {
		return nil, err
	}
	// With the host out of reach, links in a target can only lead into the box.
	for _, g := range grafts {
		if err := g.attach(); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(string(p.Workdir), 0o755); err != nil {
		return nil, fmt.Errorf("create the working directory: %w", err)
	}
	return listeners, nil
}

// makeMountsPrivate keeps later mounts from showing on the host, or the other way round.
func makeMountsPrivate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return powerless{fmt.Errorf("make the box's mounts private: %w", err)}
	}
	return nil
}

func mount(fstype, target string, flags uintptr, options string) error {
	if err := unix.Mount(fstype, target, fstype, flags, options); err != nil {
		return powerless{fmt.Errorf("mount the box's %s: %w", fstype, err)}
	}
	return nil
}

func openDirs(paths []text) ([]int, error) {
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

func listenInStage(stage string, targets []text) (listeners []*os.File, grafts []graft, err error) {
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
		listeners, grafts = append(listeners, listener), append(grafts, graft{tree: tree, target: string(target)})
	}
	return listeners, grafts, nil
}

// mountOverlay stacks the box's changes, a scaffold, the image and another
// scaffold. It closes disk: the changes, the work folder, then the layers.
func mountOverlay(p plan, root string, disk []int, grafts []graft) error {
	below := p.Below
	for _, g := range grafts {
		below = append(below, g.mountPoint())
	}
	aboveDir, belowDir := p.Dir+"/above", p.Dir+"/below"
	err := errors.Join(os.Mkdir(root, 0o755), writeScaffold(p, string(aboveDir), p.Above), writeScaffold(p, string(belowDir), below))
	if err != nil {
		return err
	}
	scaffolds, err := openDirs([]text{aboveDir, belowDir})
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
	if p.Volatile {
		// Without this, unmounting syncs the whole disk.
		options += ",volatile"
	}
	err = mount("overlay", root, unix.MS_NODEV, options)
	for _, fd := range append(disk, scaffolds...) {
		_ = unix.Close(fd)
	}
	if err != nil {
		return fmt.Errorf("%w\n%s must be on a local filesystem such as ext4, XFS or Btrfs, not on NFS or another overlay; "+
			"a link to such a folder will do", err, p.Dir)
	}
	return nil
}

func pivot(root string) error {
	if err := unix.Chdir(root); err != nil {
		return err
	}
	// Our binary lies on these mounts, and /proc/self/exe would lead the box there.
	sealed := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOEXEC}
	oldRoot, err := openDirs([]text{"/"})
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
