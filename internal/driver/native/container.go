//go:build linux

package native

import (
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

// A ContainerBox has its init in an engine's container, whose control groups are the engine's.
type ContainerBox interface {
	driver.Booted
	driver.Connected
}

// BootContainer finishes the boot of a container whose init has connected. A Driver
// can then Open the box, and tell whether it is Alive. The engine has applied the
// spec's image, mounts and limits, and the given ceilings where there is no limit.
func BootContainer(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits, conn *wire.Conn) (ContainerBox, error) {
	b := &bootedBox{client: clientOf(spec.Ref), conn: conn}
	defer context.AfterFunc(ctx, conn.Close)()
	if err := b.bootContainer(ctx, spec, ceilings); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *bootedBox) bootContainer(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits) error {
	p, err := configFor(ctx, spec, boxUser{})
	if err != nil {
		return err
	}
	p.HasRange, p.User = true, spec.User
	p.Limits = guest.Limits{Given: spec.Limits, Defaults: ceilings}
	// Only a rootless engine cannot limit processes, and in its user namespace init can.
	if spec.Limits.Or(ceilings).Pids == 0 {
		p.Limits.Processes = cgroup.Ceilings().Pids
	}
	p.addAuthoritiesInContainer(spec)
	p.Inodes, err = foldersOf(p.Binds)
	if err != nil {
		return err
	}
	lock, listener, err := guest.OpenFolder(spec.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer listener.Close()
	// Init may be in a PID namespace that we cannot see, so a pipe tells of its end.
	initEnded, initLives, err := os.Pipe()
	if err != nil {
		return err
	}
	defer initEnded.Close()
	err = wire.Send(b.conn, p.Config, lock, listener, initLives)
	_ = initLives.Close()
	if err != nil {
		return err
	}
	spec.Network.Authority = p.authority
	return b.finishBoot(ctx, spec, lock, int(initEnded.Fd()))
}

// foldersOf lets init check its mounts. An engine mounts by path, and follows
// a link that another box has put there since we looked.
func foldersOf(binds []rootfs.Bind) ([]uint64, error) {
	inodes := make([]uint64, len(binds))
	for i, b := range binds {
		if b.Source == "" || slices.ContainsFunc(binds[i+1:], func(later rootfs.Bind) bool { return later.Target == b.Target }) {
			continue
		}
		fd, err := portable.OpenNoLinks(string(b.Source), unix.O_PATH)
		if err != nil {
			return nil, fmt.Errorf("mount %s: %w", b.Source, err)
		}
		// An editor may replace a file at any time.
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			inodes[i] = stat.Ino
		}
		_ = unix.Close(fd)
	}
	return inodes, nil
}
