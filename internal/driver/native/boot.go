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

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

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
	prepared := sync.OnceValues(func() (*bootConfig, error) { return prepare(ctx, spec, user) })
	go func() { _, _ = prepared() }()
	defer func() {
		// We wait after a failure too, as our caller then removes the box's folder.
		p, _ := prepared()
		_ = p.archive.Close()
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

func (b *bootedBox) boot(ctx context.Context, spec driver.Spec, owner userns.Owner, prepared func() (*bootConfig, error)) error {
	awaitIDs, err := b.mapIDs(spec, owner)
	if err != nil {
		return err
	}
	// The IDs are mapped meanwhile, and we must wait for that even after a failure.
	p, lock, err := b.sendConfig(ctx, spec, prepared)
	defer lock.Close()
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
	spec.Network.Authority = p.authority
	if err := b.finishBoot(ctx, spec, lock, b.init.PidFD); err != nil || !p.Limits.HasGroups() {
		return err
	}
	return cgroup.LimitProcesses(cgroupRecord(spec.Dir))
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

// sendConfig applies the limits, and completes the configuration with them. It also returns the box's lock file.
func (b *bootedBox) sendConfig(ctx context.Context, spec driver.Spec, prepared func() (*bootConfig, error)) (*bootConfig, *os.File, error) {
	ceilings := cgroup.Ceilings()
	limits, err := applyLimits(ctx, spec, ceilings, b.init.PID)
	if err != nil {
		return nil, nil, err
	}
	p, err := prepared()
	if err != nil {
		return nil, nil, err
	}
	p.Limits, p.SharedMemory = limits, spec.SharedMemorySize(ceilings.Memory)
	p.DedicatedIDs = needsDedicatedIDs(spec)
	if p.DedicatedIDs {
		if err := p.stagePaths(b.init, spec.Mounts); err != nil {
			return nil, nil, err
		}
	}
	lock, listener, err := guest.OpenFolder(spec.Dir)
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	return p, lock, wire.Send(b.conn, p.Config, lock, listener, p.archive)
}

// prepare is the part of a boot that needs no init: the configuration, and the box's folders.
// The caller must close the configuration's archive, even after an error.
func prepare(ctx context.Context, spec driver.Spec, user boxUser) (*bootConfig, error) {
	p, err := configFor(ctx, spec, user)
	if err != nil {
		return p, err
	}
	if err := p.addAuthorities(spec); err != nil {
		return p, err
	}
	if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
		return p, err
	}
	if err := os.MkdirAll(Driver{}.ChangesDir(spec.Ref), 0o755); err != nil {
		return p, err
	}
	return p, os.MkdirAll(filepath.Join(spec.Dir, rootfs.WorkName), state.DirMode)
}
