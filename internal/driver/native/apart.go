//go:build linux

package native

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/userns"
)

// A nested box of the machine's root runs under IDs apart (see userns). Its init
// could not even enter root's home, so each path of the plan is put within its
// reach, with owners translated.
const reach = "/tmp"

const apartAdvice = "for root, a nested engine needs Linux 5.19 and a filesystem with ID-mapped mounts, such as ext4, XFS or Btrfs; " +
	"run as an ordinary user instead"

func runsApart(engine driver.NestedEngine) bool { return engine != "" && userns.IsMachineRoot() }

// CheckNesting implements driver.Nesting.
func (Driver) CheckNesting(dir string) error {
	if !userns.HasRange() {
		return fmt.Errorf("a nested engine needs several users, but %w", userns.ErrNoRange)
	}
	if !userns.IsMachineRoot() {
		return nil
	}
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system)
	if _, err := fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor); err == nil && major*1000+minor < 5019 {
		return errors.New(apartAdvice)
	}
	tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err == nil {
		defer unix.Close(tree)
		err = userns.Translate(tree)
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", dir, err, apartAdvice)
	}
	return nil
}

// bringWithinReach mounts the plan's paths in init's namespace, and rewrites the plan.
func (p *plan) bringWithinReach(init *userns.Child) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good: the thread stays in that namespace
		done <- p.mountWithinReach(init)
	}()
	return <-done
}

func (p *plan) mountWithinReach(init *userns.Child) error {
	type wanted struct {
		path     *text
		readOnly bool // it may do with files that seem nobody's
	}
	paths := []wanted{{path: &p.Dir}}
	for i := range p.Layers {
		paths = append(paths, wanted{path: &p.Layers[i]})
	}
	for i, b := range p.Binds {
		if b.Source != "" {
			paths = append(paths, wanted{&p.Binds[i].Source, b.ReadOnly})
		}
	}
	var grafts []graft
	defer func() {
		for _, g := range grafts {
			_ = unix.Close(g.tree)
		}
	}()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(init.PidFD, unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("enter the box's mounts: %w", err)
	}
	if err := makeMountsPrivate(); err != nil {
		return err
	}
	for i, w := range paths {
		g, err := graftOf(bind{Source: *w.path, Target: text(reach + "/" + strconv.Itoa(i))})
		if err != nil {
			return err
		}
		grafts = append(grafts, g)
		if err := userns.Translate(g.tree); err != nil && !w.readOnly {
			return fmt.Errorf("mount %s: %w\n%s", *w.path, err, apartAdvice)
		}
		*w.path = text(g.target)
	}
	if err := mount("tmpfs", reach, 0, "mode=0755"); err != nil {
		return err
	}
	for _, g := range grafts {
		if err := errors.Join(g.createMountPoint(g.target), unix.MoveMount(g.tree, "", unix.AT_FDCWD, g.target, unix.MOVE_MOUNT_F_EMPTY_PATH)); err != nil {
			return &os.PathError{Op: "mount", Path: g.target, Err: err}
		}
	}
	return nil
}

// leaveMachineRoot is init's part. Its capabilities stay, since it was never the namespace's root.
func leaveMachineRoot(owner userns.Owner) error {
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(owner.GID), syscall.Setuid(owner.UID)); err != nil {
		return fmt.Errorf("take on the box's IDs: %w", err)
	}
	return nil
}
