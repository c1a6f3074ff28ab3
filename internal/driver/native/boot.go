//go:build linux

package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP

// A machine is a box in the process that booted it.
type machine struct {
	client
	init *userns.Child // nil once detached or closed
	// folder is open for a box that boots only once. Its path may come to name another box.
	folder *os.File
	// Either the supervisor is this process, or another one.
	supervision *supervision
	supervisor  *userns.Child
}

// Boot implements driver.Driver.
func (d Driver) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if len(spec.Image.Layers) > MaxLayers {
		return nil, fmt.Errorf("the image has %d layers, over the limit of %d", len(spec.Image.Layers), MaxLayers)
	}
	if alive, _ := d.Alive(spec.Ref); alive {
		return nil, fmt.Errorf("%s is already running", spec.Instance)
	}
	accounts, err := accountsOf(spec)
	if err != nil {
		return nil, err
	}
	// This goes on while init starts and gets its IDs.
	prepared := inBackground(func() (preparation, error) { return prepare(ctx, spec, accounts) })
	defer func() {
		// We wait after a failure too, as our caller then removes the box's folder.
		p, _ := prepared()
		_ = p.plan.pack.Close()
	}()
	init, err := takeInit()
	if err != nil {
		return nil, err
	}
	m := &machine{client: clientOf(spec.Ref), init: init}
	defer context.AfterFunc(ctx, init.Conn.Close)()
	if err := m.boot(ctx, spec, accounts.user.Owner, prepared); err != nil {
		m.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return m, nil
}

func (m *machine) boot(ctx context.Context, spec driver.Spec, owner userns.Owner, prepared func() (preparation, error)) error {
	mapped, err := m.mapIDs(spec, owner)
	if err != nil {
		return err
	}
	limits, err := applyLimits(ctx, spec, m.init.PID)
	if err != nil {
		return errors.Join(err, mapped())
	}
	ready, err := prepared()
	if err != nil {
		return errors.Join(err, mapped())
	}
	spec.Network.Authority = ready.authority
	lock, err := m.sendPlan(spec, ready.plan, limits)
	if lock != nil {
		defer lock.Close()
	}
	if err := errors.Join(mapped(), err); err != nil {
		return err
	}
	// If init has failed already, its answer says why.
	_ = wire.Send(m.init.Conn, struct{}{})
	duties, files, err := dutiesOf(spec)
	if err != nil {
		return err
	}
	defer func() {
		if m.supervision == nil {
			wire.CloseAll(files)
		}
	}()
	if !spec.Persistent {
		m.folder, err = os.Open(spec.Dir)
		if err != nil {
			return err
		}
	}
	fromInit, err := guest.ReceiveBoot(m.init.Conn)
	if err != nil {
		return err
	}
	files = append(files, fromInit...)
	if limits.HasGroups() {
		if err := cgroup.LimitProcesses(cgroupRecord(spec.Ref)); err != nil {
			return err
		}
	}
	if !spec.Detachable {
		m.supervision, err = supervise(duties, spec.Companion, files)
		return err
	}
	m.supervisor, err = startSupervisor(ctx, duties, m.init, lock, files)
	return err
}

// mapIDs starts giving the box its IDs. The caller must call wait, once.
func (m *machine) mapIDs(spec driver.Spec, owner userns.Owner) (wait func() error, err error) {
	if !needsOwnIDs(spec) {
		return m.init.MapIDs(owner), nil
	}
	if err := m.init.MapDedicatedIDs(owner); err != nil {
		return nil, fmt.Errorf("map user IDs: %w\n%s", err, ownIDsAdvice)
	}
	return func() error { return nil }, nil
}

// sendPlan completes the plan, and returns the box's lock file.
func (m *machine) sendPlan(spec driver.Spec, plan plan, limits guest.Limits) (*os.File, error) {
	plan.Limits = limits
	plan.OwnIDs = needsOwnIDs(spec)
	if plan.OwnIDs {
		if err := plan.stagePaths(m.init, spec.Mounts); err != nil {
			return nil, err
		}
	}
	lock, listener, err := guest.OpenFolder(spec.Dir)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return lock, wire.Send(m.init.Conn, plan.Plan, lock, listener, plan.pack)
}

// Detach implements driver.Booted.
func (m *machine) Detach() error {
	if m.supervisor == nil {
		return errors.New("the box was not booted as detachable")
	}
	if err := handOver(m.init.Conn, m.supervisor); err != nil {
		return err
	}
	m.init.Release()
	m.init, m.supervisor = nil, nil
	return nil
}

// handOver tells init to outlive us, and whom to watch instead.
func handOver(init *wire.Conn, supervisor *userns.Child) error {
	pidfd, err := pidFile(supervisor)
	if err != nil {
		return err
	}
	defer pidfd.Close()
	if err := wire.Send(init, struct{}{}, pidfd); err != nil {
		return driver.ErrGone
	}
	supervisor.Release()
	return nil
}

func pidFile(child *userns.Child) (*os.File, error) {
	pidfd, err := unix.FcntlInt(uintptr(child.PidFD), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(pidfd), "process"), err
}

// Close implements driver.Booted.
func (m *machine) Close() {
	if m.init != nil {
		m.stopInit()
	}
	_ = m.folder.Close()
	if m.supervision != nil {
		m.supervision.close()
	}
	if m.supervisor != nil {
		m.supervisor.Stop()
	}
	*m = machine{client: m.client}
}

// stopInit uses the time that the kernel takes to end a box. No process of the
// box can reach the overlay's work folder, so that need not wait for them.
func (m *machine) stopInit() {
	var cleaning sync.WaitGroup
	if m.folder != nil {
		cleaning.Go(func() { removeWorkFolder("/proc/self/fd/" + strconv.Itoa(int(m.folder.Fd()))) })
	}
	m.init.Stop()
	cleaning.Wait()
}
