//go:build linux

// Package native runs boxes in Linux namespaces, with no other program.
//
// The binary starts itself again as the box's init, which is package guest. This
// package is the host's side: it makes init's plan, and runs the supervisor, which
// stays outside the box and carries its network and sockets.
package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/mediator"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// MaxLayers is the most that an image may have: the kernel stacks 500, and two
// are ours.
const MaxLayers = 498

// Driver is the native driver.
type Driver struct{ Images }

// Roles lists the jobs for which the driver starts this binary again.
func Roles(job driver.CompanionJob) []userns.Role {
	supervisor := func(parent *wire.Conn) error { return runSupervisor(parent, job) }
	return append(guest.Roles(), userns.Role{Name: supervisorRole, Main: supervisor}, shiftJob.Role())
}

// A client is a running box: its init, its supervisor and its control groups.
type client struct {
	guest.Client
	ref driver.Ref
}

func clientOf(ref driver.Ref) client {
	return client{guest.Client{Dir: ref.Dir, LogDir: ref.LogDir}, ref}
}

// ChangesDir holds what a box wrote over its image, as an overlay layer.
func ChangesDir(ref driver.Ref) string { return filepath.Join(ref.Dir, rootfs.ChangesName) }

func (Driver) Name() string { return "native" }

func (d Driver) Open(ref driver.Ref) (driver.Box, error) {
	alive, err := d.Alive(ref)
	if err == nil && !alive {
		err = driver.ErrGone
	}
	return clientOf(ref), err
}

func (Driver) Process(ref driver.Ref, name string) driver.Process { return ref.Detached(name) }

func (Driver) Alive(ref driver.Ref) (bool, error) { return guest.Init.IsAlive(ref.Dir) }

func (Driver) Stop(ref driver.Ref) error {
	// Init is the last of its PID namespace to go, and the supervisor then ends by
	// itself. Each step is tried, whatever became of the one before.
	const supervisorGrace = 2 * time.Second
	initErr := guest.Init.End(ref.Dir, 0, 0)
	supervisorErr := guest.Supervisor.End(ref.Dir, 0, supervisorGrace)
	groupErr := cgroup.Remove(cgroupRecord(ref))
	if err := errors.Join(initErr, supervisorErr, groupErr); err != nil {
		return fmt.Errorf("stop %s: %w", ref.Instance, err)
	}
	if err := mediator.ReclaimAfter(filepath.Join(ref.Dir, guest.LockName)); err != nil {
		return fmt.Errorf("give you back the files that %s wrote: %w", ref.Instance, err)
	}
	return nil
}

func (d Driver) Remove(ref driver.Ref) error {
	if err := d.Stop(ref); err != nil {
		return err
	}
	removeWorkFolder(ref.Dir)
	return userns.RemoveAll(ref.Dir)
}

// removeWorkFolder deletes what it can of the overlay's scratch space. The kernel
// makes some folders there unreadable; opening them spares Remove a namespace.
func removeWorkFolder(boxDir string) {
	top := filepath.Join(boxDir, rootfs.WorkName)
	folder := top
	for _, name := range []string{"work", "incompat", "volatile"} {
		folder = filepath.Join(folder, name)
		_ = os.Chmod(folder, 0o700)
	}
	_ = os.RemoveAll(top)
}
