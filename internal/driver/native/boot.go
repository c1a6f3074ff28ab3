//go:build linux

package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/rootfs"
	"paddock/internal/net/secret"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP

func (d Driver) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if len(spec.Image.Layers) > MaxLayers {
		return nil, fmt.Errorf("the image has %d layers, over the limit of %d", len(spec.Image.Layers), MaxLayers)
	}
	if alive, _ := d.Alive(spec.Ref); alive {
		return nil, fmt.Errorf("%s is already running", spec.Instance)
	}
	user, err := accountsOf(spec)
	if err != nil {
		return nil, err
	}
	// This goes on while init starts and gets its IDs.
	prepared := sync.OnceValues(func() (preparation, error) { return prepare(ctx, spec, user) })
	go func() { _, _ = prepared() }()
	defer func() {
		// We wait after a failure too, as our caller then removes the box's folder.
		p, _ := prepared()
		_ = p.plan.archive.Close()
	}()
	init, err := takeInit()
	if err != nil {
		return nil, err
	}
	b := &bootedBox{client: clientOf(spec.Ref), conn: init.Conn, init: init}
	defer context.AfterFunc(ctx, init.Conn.Close)()
	if err := b.boot(ctx, spec, user.account.Owner, prepared); err != nil {
		b.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return b, nil
}

func (b *bootedBox) boot(ctx context.Context, spec driver.Spec, owner userns.Owner, prepared func() (preparation, error)) error {
	awaitIDs, err := b.mapIDs(spec, owner)
	if err != nil {
		return err
	}
	// The IDs are mapped meanwhile, and we must wait for that even after a failure.
	var ready preparation
	var lock *os.File
	limits, err := applyLimits(ctx, spec, b.init.PID)
	if err == nil {
		ready, err = prepared()
	}
	if err == nil {
		lock, err = b.sendPlan(spec, ready.plan, limits)
		defer lock.Close()
	}
	mapErr := awaitIDs()
	if err := errors.Join(mapErr, err); err != nil {
		return err
	}
	// If init has failed already, its answer says why.
	_ = wire.Send(b.conn, struct{}{})
	if !spec.Persistent {
		b.folder, err = os.Open(spec.Dir)
		if err != nil {
			return err
		}
	}
	spec.Network.Authority = ready.authority
	if err := b.finishBoot(ctx, spec, lock, b.init.PidFD); err != nil || !limits.HasGroups() {
		return err
	}
	return cgroup.LimitProcesses(cgroupRecord(spec.Ref))
}

// mapIDs starts giving the box its IDs. The caller must call wait, once.
func (b *bootedBox) mapIDs(spec driver.Spec, owner userns.Owner) (wait func() error, err error) {
	if !needsDedicatedIDs(spec) {
		return b.init.MapIDs(owner), nil
	}
	if err := b.init.MapDedicatedIDs(owner); err != nil {
		return nil, fmt.Errorf("map user IDs: %w\n%s", err, dedicatedIDsAdvice)
	}
	return func() error { return nil }, nil
}

// sendPlan completes the plan, and returns the box's lock file.
func (b *bootedBox) sendPlan(spec driver.Spec, plan plan, limits guest.Limits) (*os.File, error) {
	plan.Limits = limits
	plan.DedicatedIDs = needsDedicatedIDs(spec)
	if plan.DedicatedIDs {
		if err := plan.stagePaths(b.init, spec.Mounts); err != nil {
			return nil, err
		}
	}
	lock, listener, err := guest.OpenFolder(spec.Dir)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return lock, wire.Send(b.conn, plan.Plan, lock, listener, plan.archive)
}

// A preparation is the part of a boot that needs no init.
type preparation struct {
	plan      plan
	authority secret.Authority // zero for a box without secrets
}

// prepare also makes the box's folders. The caller must close the plan's archive, even after an error.
func prepare(ctx context.Context, spec driver.Spec, user boxUser) (p preparation, err error) {
	p.plan, err = planFor(ctx, spec, user)
	if err != nil {
		return p, err
	}
	p.authority, err = authorityFor(spec)
	if err != nil {
		return p, err
	}
	spec.Network.Authority = p.authority
	if err := p.plan.addAuthorities(spec); err != nil {
		return p, err
	}
	if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
		return p, err
	}
	if err := os.MkdirAll(ChangesDir(spec.Ref), 0o755); err != nil {
		return p, err
	}
	return p, os.MkdirAll(filepath.Join(spec.Dir, rootfs.WorkName), state.DirMode)
}

func authorityFor(spec driver.Spec) (secret.Authority, error) {
	if len(spec.Network.Secrets) == 0 {
		return secret.Authority{}, nil
	}
	return secret.NewAuthority()
}
