//go:build linux

// Package native runs boxes in Linux namespaces, with no other program.
//
// The binary starts itself again as the box's init, which is package guest. This
// package is the host's side: it makes init's configuration, and runs the supervisor, which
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
	"paddock/internal/net/gateway"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/program"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// Roles lists the jobs for which the driver starts this binary again.
func Roles(job driver.CompanionJob) []userns.Role {
	supervisor := func(parent *wire.Conn) error { return runSupervisor(parent, job) }
	return append(guest.Roles(), userns.Role{Name: supervisorRole, Main: supervisor}, shiftJob.Role())
}

// A client is a running box: its init, its supervisor and its control groups.
type client struct {
	guest.Client
	supervisorClient
}

type supervisorClient = gateway.Client

func clientOf(ref driver.Ref) client {
	return client{guest.Client{Dir: ref.Dir, LogDir: ref.LogDir}, gateway.Client(filepath.Join(ref.Dir, controlName))}
}

func (Driver) ChangesDir(ref driver.Ref) string { return filepath.Join(ref.Dir, rootfs.ChangesName) }

func (d Driver) Open(ref driver.Ref) (driver.Box, error) {
	alive, err := d.Alive(ref)
	if err == nil && !alive {
		err = driver.ErrGone
	}
	return clientOf(ref), err
}

func (Driver) Alive(ref driver.Ref) (bool, error) { return guest.Init.IsAlive(ref.Dir) }

func (Driver) Stop(ref driver.Ref) error {
	// Init is the last of its PID namespace to go, and the supervisor then ends by
	// itself. Each step is tried, whatever became of the one before.
	const supervisorGrace = 2 * time.Second
	initErr := guest.Init.End(ref.Dir, 0, 0)
	supervisorErr := guest.Supervisor.End(ref.Dir, 0, supervisorGrace)
	groupErr := cgroup.Remove(cgroupRecord(ref.Dir))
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

// checkNesting says why a box that is kept under dir cannot run the engine.
func checkNesting(engine driver.NestedEngine, dir string) error {
	// Init must move all its threads to another network, which Go cannot do with cgo.
	if err := program.CheckStatic("`nested`"); err != nil {
		return err
	}
	if engine.IsEngine() && !userns.HasRange() {
		return fmt.Errorf("a nested engine needs several users, but %w", userns.ErrNoRange)
	}
	if userns.IsMachineRoot() {
		return checkDedicatedIDs(dir)
	}
	return nil
}
