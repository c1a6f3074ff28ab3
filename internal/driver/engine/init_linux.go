package engine

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/driver/native"
	"paddock/internal/guest"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/program"
	"paddock/internal/sys/wire"
)

const onLinux = true

// machineMemory is in bytes, and 0 if unknown.
func machineMemory() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return info.Totalram * uint64(info.Unit)
}

// initDriver reaches the init of a running box directly, which is much faster than asking its engine.
func initDriver() driver.Driver { return native.Driver{} }

// openWithInit hides what a native box can do with its own cgroups: a container's are the engine's.
func (d Driver) openWithInit(ref driver.Ref) (driver.Box, error) {
	box, err := initDriver().Open(ref)
	return struct {
		driver.Box
		driver.Connected
		driver.Serving
		driver.Terminable
		resizer
	}{box, box.(driver.Connected), box.(driver.Serving), box.(driver.Terminable), resizer{d, ref}}, err
}

// checkGuest refuses a build of this program that could not run in an image.
func checkGuest() error { return program.CheckStatic("a box in a container") }

// An initBox is a container whose first process is this binary.
type initBox struct {
	native.ContainerBox
	launch *launch // nil once detached or closed
}

func (d Driver) bootWithInit(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits) (driver.Booted, error) {
	socket := filepath.Join(spec.Dir, "boot.sock")
	options, err := d.initOptions(spec, ceilings, socket)
	if err != nil {
		return nil, err
	}
	_ = os.Remove(socket)
	listener, err := wire.Listen(socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	l, err := d.prepare(ctx, spec, options, guest.ContainerProgram)
	if err == nil {
		err = l.start()
	}
	if err != nil {
		return nil, err
	}
	booting, cancel := l.bootContext(ctx)
	defer cancel()
	defer context.AfterFunc(booting, func() { _ = listener.Close() })()
	conn, err := wire.Accept(listener)
	// The first to call is init, before any command of the box exists. There is no second.
	_ = listener.Close()
	if err != nil {
		return nil, l.abandon(cmp.Or(booting.Err(), err))
	}
	box, err := native.BootContainer(ctx, spec, ceilings, conn)
	if err != nil {
		return nil, l.abandon(err)
	}
	return &initBox{box, l}, nil
}

func (d Driver) initOptions(spec driver.Spec, ceilings cgroup.Limits, socket string) ([]string, error) {
	ours, err := selfAt(spec, guest.ContainerProgram)
	if err != nil {
		return nil, err
	}
	options, err := d.options(spec, ceilings, append(ours, driver.Mount{Source: socket, Target: guest.ContainerSocket, ReadOnly: true})...)
	// The box's only way out is its supervisor.
	options = append(options, "--network", "none", "--cap-drop", "ALL")
	if _, err := os.Stat("/proc/sys/net/ipv6"); err == nil {
		options = append(options, "--sysctl", "net.ipv6.conf.all.disable_ipv6=0") // Docker turns it off
	}
	for _, capability := range guest.ContainerCapabilities() {
		options = append(options, "--cap-add", capability)
	}
	for _, variable := range guest.Env() {
		options = append(options, "--env", variable)
	}
	// Rootless Podman shows our files as root's, unless it is told to keep our ID.
	name, _, _ := strings.Cut(spec.User, ":")
	if d.program == Podman && os.Geteuid() != 0 && name != "" && name != "root" && name != "0" && writesToMounts(spec) {
		options = append(options, "--userns", "keep-id")
	}
	return options, err
}

func (g *initBox) Detach() error {
	err := g.ContainerBox.Detach()
	if err == nil {
		_ = g.launch.Process.Kill() // the container runs on
		g.launch = nil
	}
	return err
}

func (g *initBox) Close() {
	g.ContainerBox.Close()
	if g.launch != nil {
		g.launch.finish()
		g.launch = nil
	}
}
