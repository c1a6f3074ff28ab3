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
	"paddock/internal/net/secret"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// GuestCapabilities are what a guest needs: those that its commands keep, and
// two with which it captures the network.
func GuestCapabilities() []string {
	return []string{
		"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "SETPCAP", "NET_BIND_SERVICE", "SYS_CHROOT", "AUDIT_WRITE", "SETFCAP",
		"NET_ADMIN", "NET_RAW",
	}
}

// GuestEnv is the environment that a guest needs.
func GuestEnv() []string { return roleEnv() }

// CheckGuest refuses a binary that could not run in an image.
func CheckGuest() error {
	if needsLoader() {
		return errors.New("this program runs inside the container, so it must be a static build: rebuild it with CGO_ENABLED=0")
	}
	return nil
}

// An Adopted box is one whose init is a guest.
type Adopted interface {
	driver.Booted
	driver.Connected
}

type adopted struct {
	machine
	guest *wire.Conn
}

// Adopt finishes the boot of a guest that has connected. The box is then a
// Driver's to Open, and to ask whether it is Alive. The engine has applied the
// spec's image, mounts and limits, and the ceilings that stand in for missing limits.
func Adopt(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits, guest *wire.Conn) (Adopted, error) {
	a := &adopted{machine{client: client{spec.Ref}}, guest}
	defer context.AfterFunc(ctx, guest.Close)()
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
	plan.Limits = limitsPlan{Given: spec.Limits, Defaults: ceilings}
	// Only a rootless engine cannot limit processes, and in its user namespace init can.
	if spec.Limits.Or(ceilings).Pids == 0 {
		plan.Limits.Processes = cgroup.Ceilings().Pids
	}
	plan.addAuthoritiesToGuest(spec)
	folders, err := foldersOf(plan.Binds)
	if err != nil {
		return err
	}
	lock, listener, err := openFolder(spec.Ref)
	if err != nil {
		return err
	}
	defer lock.Close()
	// The guest may be out of our sight, so a pipe tells of its end.
	ended, living, err := os.Pipe()
	if err == nil {
		defer ended.Close()
		err = errors.Join(wire.Send(a.guest, guestPlan{plan, spec.User, folders}, lock, listener, living), living.Close())
	}
	if _ = listener.Close(); err != nil {
		return err
	}
	duties, files, err := dutiesOf(spec)
	if err != nil {
		return err
	}
	answer, fromGuest, err := wire.Receive[booted](a.guest)
	files = append(files, fromGuest...)
	switch {
	case err != nil:
		err = fmt.Errorf("the box's init ended during boot: %w", err)
	case answer.Error != "":
		err = errors.New(answer.Error)
	case !spec.Detachable:
		a.supervision, err = supervise(duties, files)
		return err
	default:
		a.supervisor, err = startSupervisor(ctx, duties, &userns.Child{PidFD: int(ended.Fd())}, lock, files)
	}
	wire.CloseAll(files)
	return err
}

// foldersOf lets a guest check its mounts. An engine mounts by path, and follows
// a link that another box has put there since we looked.
func foldersOf(binds []bind) ([]uint64, error) {
	inodes := make([]uint64, len(binds))
	for i, b := range binds {
		if b.Source == "" || slices.ContainsFunc(binds[i+1:], func(later bind) bool { return later.Target == b.Target }) {
			continue
		}
		fd, err := openWithoutLinks(string(b.Source))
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
	if err := handOver(a.guest, a.supervisor); err != nil {
		return err
	}
	a.supervisor = nil
	return nil
}

// Close tells the guest to end, unless it was detached, and does not wait.
func (a *adopted) Close() {
	a.guest.Close()
	a.machine.Close()
}
