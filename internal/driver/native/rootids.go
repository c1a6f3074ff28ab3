//go:build linux

package native

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A box of the machine's root runs under IDs that no user has (see userns). Its
// init could not even enter root's home, so the paths of the configuration are mounted in
// a staging folder, with owners translated. That covers a folder that every
// machine has, and in which no path of a configuration lies.
const stagingDir = "/proc/fs"

// hostRootVariable lets root run boxes under its own IDs.
const hostRootVariable = "DABS_HOST_ROOT"

const dedicatedIDsAdvice = "a box that root boots runs under IDs of its own, which needs Linux 5.19, and its state and mounts on " +
	"filesystems with ID-mapped mounts, such as ext4, XFS or Btrfs\n" +
	"run as an ordinary user, or set " + hostRootVariable + "=1 to let boxes without `nested` be this machine's user 0"

func needsDedicatedIDs(spec driver.Spec) bool {
	if spec.Nested != "" {
		return userns.IsMachineRoot() // without exception, as it may mount a /proc of its own
	}
	return userns.HasAllIDs() && os.Getenv(hostRootVariable) != "1"
}

// checkKernelForDedicatedIDs refuses a kernel whose overlays cannot lie on translated mounts.
func checkKernelForDedicatedIDs() error {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return err
	}
	release := unix.ByteSliceToString(system.Release[:])
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	if err == nil && major*1000+minor < 5019 {
		return fmt.Errorf("this is Linux %s\n%s", release, dedicatedIDsAdvice)
	}
	return nil
}

// checkDedicatedIDs says why no box that is kept under dir could have IDs of its own.
func checkDedicatedIDs(dir string) error {
	if err := checkKernelForDedicatedIDs(); err != nil {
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
		return fmt.Errorf("%s: %w\n%s", dir, err, dedicatedIDsAdvice)
	}
	return nil
}

// A stagedPath is a path of the configuration that init may be unable to reach.
type stagedPath struct {
	path *wire.Text
	// translate is false for the host's system, of which a box is to read only what anyone may.
	translate bool
	// readOnly paths can do without translation, though their files then seem nobody's.
	readOnly bool
}

func (p *bootConfig) stagedPaths(mounts []driver.Mount) []stagedPath {
	paths := []stagedPath{{path: &p.Dir, translate: true}}
	for i := range p.Layers {
		paths = append(paths, stagedPath{path: &p.Layers[i], translate: true})
	}
	for i, b := range p.Binds {
		source := string(b.Source)
		granted := slices.ContainsFunc(mounts, func(m driver.Mount) bool { return m.Source == source && m.Target == string(b.Target) })
		switch {
		case source == "":
		case granted || !b.ReadOnly:
			paths = append(paths, stagedPath{path: &p.Binds[i].Source, translate: true, readOnly: b.ReadOnly})
		case !state.Within(source, "/usr") && !state.Within(source, "/etc"):
			paths = append(paths, stagedPath{path: &p.Binds[i].Source})
		}
	}
	return paths
}

// stagePaths mounts the configuration's paths in the namespace of init, whose IDs
// are mapped, and rewrites the configuration.
func (p *bootConfig) stagePaths(init *userns.Child, mounts []driver.Mount) error {
	if err := checkKernelForDedicatedIDs(); err != nil {
		return err
	}
	newTranslation := userns.NewTranslation
	if p.Account.Owner == userns.Root {
		newTranslation = init.AsTranslation
	}
	translation, err := newTranslation()
	if err != nil {
		return fmt.Errorf("give the box IDs of its own: %w", err)
	}
	defer translation.Close()
	return onOwnThread(func() error { return mountStaged(init, translation, p.stagedPaths(mounts)) })
}

func mountStaged(init *userns.Child, translation userns.Translation, paths []stagedPath) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(init.PidFD, unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("enter the box's mounts: %w", err)
	}
	if err := rootfs.MakeMountsPrivate(); err != nil {
		return err
	}
	if err := rootfs.Mount("tmpfs", stagingDir, 0, "mode=0755"); err != nil {
		return err
	}
	for i, staged := range paths {
		target := stagingDir + "/" + strconv.Itoa(i)
		err := rootfs.BindAt(*staged.path, target, func(tree int) error {
			if !staged.translate {
				return nil
			}
			if err := translation.Apply(tree); err != nil && !staged.readOnly {
				return fmt.Errorf("mount %s: %w\n%s", *staged.path, err, dedicatedIDsAdvice)
			}
			return nil
		})
		if err != nil {
			return err
		}
		*staged.path = wire.Text(target)
	}
	return nil
}

// onOwnThread runs work on a thread that ends with it, so that work may change
// the thread's namespaces, root or credentials.
func onOwnThread(work func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- work()
			return
		}
		// The first thread never ends, and /proc/self shows what it has. While we
		// hold it, the next try gets another.
		defer runtime.UnlockOSThread()
		done <- onOwnThread(work)
	}()
	return <-done
}
