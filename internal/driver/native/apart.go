//go:build linux

package native

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// A box of the machine's root runs under IDs apart (see userns). Its init could
// not even enter root's home, so the paths of the plan are mounted within its
// reach, with owners translated. They go over a folder that every machine has,
// and in which no path of a plan lies.
const reach = "/proc/fs"

// hostRootVariable lets root do without IDs apart.
const hostRootVariable = "DABS_HOST_ROOT"

const apartAdvice = "a box that root boots runs under IDs of its own, which needs Linux 5.19, and its state and mounts on " +
	"filesystems with ID-mapped mounts, such as ext4, XFS or Btrfs\n" +
	"run as an ordinary user, or set " + hostRootVariable + "=1 to let boxes without `nested` be this machine's user 0"

func runsApart(spec driver.Spec) bool {
	if spec.Nested != "" {
		return userns.IsMachineRoot() // without exception, as it may mount a /proc of its own
	}
	return userns.HasAllIDs() && os.Getenv(hostRootVariable) != "1"
}

// checkKernelForApart refuses a kernel whose overlays cannot lie on translated mounts.
func checkKernelForApart() error {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return err
	}
	release := unix.ByteSliceToString(system.Release[:])
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	if err == nil && major*1000+minor < 5019 {
		return fmt.Errorf("this is Linux %s\n%s", release, apartAdvice)
	}
	return nil
}

// checkApart says why no box that is kept under dir could run apart.
func checkApart(dir string) error {
	if err := checkKernelForApart(); err != nil {
		return err
	}
	translation, err := userns.NewTranslation()
	if err != nil {
		return err
	}
	defer translation.Close()
	tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err == nil {
		defer unix.Close(tree)
		err = translation.Apply(tree)
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", dir, err, apartAdvice)
	}
	return nil
}

// A farPath is a path of the plan that init may be unable to reach.
type farPath struct {
	path *text
	// translate is false for the host's system, of which a box is to read only what anyone may.
	translate bool
	// readOnly paths can do without translation, though their files then seem nobody's.
	readOnly bool
}

func (p *plan) farPaths(mounts []driver.Mount) []farPath {
	paths := []farPath{{path: &p.Dir, translate: true}}
	for i := range p.Layers {
		paths = append(paths, farPath{path: &p.Layers[i], translate: true})
	}
	for i, b := range p.Binds {
		source := string(b.Source)
		granted := slices.ContainsFunc(mounts, func(m driver.Mount) bool { return m.Source == source && m.Target == string(b.Target) })
		switch {
		case source == "":
		case granted || !b.ReadOnly:
			paths = append(paths, farPath{path: &p.Binds[i].Source, translate: true, readOnly: b.ReadOnly})
		case !state.Within(source, "/usr") && !state.Within(source, "/etc"):
			paths = append(paths, farPath{path: &p.Binds[i].Source})
		}
	}
	return paths
}

// bringWithinReach mounts the plan's paths in the namespace of init, whose IDs
// are mapped, and rewrites the plan.
func (p *plan) bringWithinReach(init *userns.Child, mounts []driver.Mount) error {
	if err := checkKernelForApart(); err != nil {
		return err
	}
	newTranslation := userns.NewTranslation
	if p.Account.Owner == userns.Root {
		newTranslation = init.AsTranslation
	}
	translation, err := newTranslation()
	if err != nil {
		return fmt.Errorf("set the box's IDs apart: %w", err)
	}
	defer translation.Close()
	return onOwnThread(func() error { return mountWithinReach(init, translation, p.farPaths(mounts)) })
}

func mountWithinReach(init *userns.Child, translation userns.Translation, paths []farPath) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(init.PidFD, unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("enter the box's mounts: %w", err)
	}
	if err := makeMountsPrivate(); err != nil {
		return err
	}
	if err := mount("tmpfs", reach, 0, "mode=0755"); err != nil {
		return err
	}
	for i, far := range paths {
		target := reach + "/" + strconv.Itoa(i)
		if err := far.mountAt(target, translation); err != nil {
			return err
		}
		*far.path = text(target)
	}
	return nil
}

func (far farPath) mountAt(target string, translation userns.Translation) error {
	g, err := graftOf(bind{Source: *far.path, Target: text(target)})
	if err != nil {
		return err
	}
	defer unix.Close(g.tree)
	if far.translate {
		if err := translation.Apply(g.tree); err != nil && !far.readOnly {
			return fmt.Errorf("mount %s: %w\n%s", *far.path, err, apartAdvice)
		}
	}
	if err := g.createMountPoint(target); err != nil {
		return err
	}
	if err := unix.MoveMount(g.tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount %s: %w", *far.path, err)
	}
	return nil
}

// leaveMachineRoot is init's part. Its capabilities stay, since it was never the namespace's root.
func leaveMachineRoot(owner userns.Owner) error {
	err := syscall.Setgroups(nil)
	if err == nil {
		err = syscall.Setgid(owner.GID)
	}
	if err == nil {
		err = syscall.Setuid(owner.UID)
	}
	if err != nil {
		return powerless{fmt.Errorf("take on the box's IDs: %w", err)}
	}
	return nil
}
