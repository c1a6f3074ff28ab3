//go:build linux

package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/rootfs"
	"paddock/internal/net/secret"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// An Adopted box is one whose init is a guest.
type Adopted interface {
	driver.Booted
	driver.Connected
}

type adopted struct {
	machine
	conn *wire.Conn
}

// Adopt finishes the boot of a guest that has connected. The box is then a
// Driver's to Open, and to ask whether it is Alive. The engine has applied the
// spec's image, mounts and limits, and the ceilings that stand in for missing limits.
func Adopt(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits, conn *wire.Conn) (Adopted, error) {
	a := &adopted{machine{client: clientOf(spec.Ref)}, conn}
	defer context.AfterFunc(ctx, conn.Close)()
	if err := a.boot(ctx, spec, ceilings); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (a *adopted) boot(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits) (err error) {
	if len(spec.Network.Secrets) > 0 {
		if spec.Network.Authority, err = secret.NewAuthority(); err != nil {
			return err
		}
	}
	plan, err := planFor(ctx, spec, boxUser{})
	if err != nil {
		return err
	}
	plan.HasRange = true
	plan.Limits = guest.Limits{Given: spec.Limits, Defaults: ceilings}
	// Only a rootless engine cannot limit processes, and in its user namespace init can.
	if spec.Limits.Or(ceilings).Pids == 0 {
		plan.Limits.Processes = cgroup.Ceilings().Pids
	}
	plan.addAuthoritiesInContainer(spec)
	folders, err := foldersOf(plan.Binds)
	if err != nil {
		return err
	}
	lock, listener, err := guest.OpenFolder(spec.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	// The guest may be out of our sight, so a pipe tells of its end.
	ended, living, err := os.Pipe()
	if err == nil {
		defer ended.Close()
		err = errors.Join(wire.Send(a.conn, guest.ContainerPlan{Plan: plan.Plan, User: spec.User, Folders: folders}, lock, listener, living), living.Close())
	}
	if _ = listener.Close(); err != nil {
		return err
	}
	duties, files, err := dutiesOf(spec)
	if err != nil {
		return err
	}
	fromGuest, err := guest.ReceiveBoot(a.conn)
	files = append(files, fromGuest...)
	switch {
	case err != nil:
	case !spec.Detachable:
		a.supervision, err = supervise(duties, spec.Companion, files)
		return err
	default:
		a.supervisor, err = startSupervisor(ctx, duties, &userns.Child{PidFD: int(ended.Fd())}, lock, files)
	}
	wire.CloseAll(files)
	return err
}

// foldersOf lets a guest check its mounts. An engine mounts by path, and follows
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

// Detach implements driver.Booted.
func (a *adopted) Detach() error {
	if a.supervisor == nil {
		return errors.New("the box was not booted as detachable")
	}
	if err := handOver(a.conn, a.supervisor); err != nil {
		return err
	}
	a.supervisor = nil
	return nil
}

// Close tells the guest to end, unless it was detached, and does not wait.
func (a *adopted) Close() {
	a.conn.Close()
	a.machine.Close()
}
