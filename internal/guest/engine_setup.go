//go:build linux

package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// An engine needs every capability, and must still be unable to undo the box's
// mounts. So it runs one user namespace further down, where the kernel locks
// them. That namespace owns the box's network, which the engine may rearrange:
// the only way out is still the supervisor. The activator is a process that waits
// there for the engine's first client, as in systemd's socket activation.
//
// A box without an engine has that namespace too, for its commands if they are root's.
const (
	activatorRole = "paddock-engine"
	// An engine's overlays cannot lie on the box's own, so this folder is mounted.
	engineName    = "engine"
	engineStorage = "/var/lib/paddock-engine"
)

// An activatorConfig comes with the listener of EngineSocket.
type activatorConfig struct {
	Engine NestedEngine
	Env    []wire.Text
}

// AddEngine gives the box an engine's storage, and leads clients to its socket. It runs on the host.
func (p *Config) AddEngine(engine NestedEngine) error {
	storage := filepath.Join(string(p.Dir), engineName)
	p.Binds = append(p.Binds, rootfs.Bind{Source: wire.Text(storage), Target: engineStorage})
	p.Below = append(p.Below, rootfs.Folder("/run", 0o755))
	clients := []wire.Text{"DOCKER_HOST=unix://" + EngineSocket}
	if engine == Podman {
		clients = append(clients, "CONTAINER_HOST=unix://"+EngineSocket)
		p.Below = append(p.Below, rootfs.File("/etc/containers/containers.conf.d/00-paddock.conf", podmanSettings))
	}
	p.Env = append(clients, p.Env...)
	if err := os.MkdirAll(string(p.Dir), state.DirMode); err != nil {
		return err
	}
	return os.MkdirAll(storage, 0o711)
}

// startActivator moves init into a network that the activator's namespace owns. It
// comes before the pivot, after which this binary cannot be run.
func startActivator() (*userns.Child, error) {
	activator, err := userns.SpawnProgram("/proc/self/exe", activatorRole, unix.CLONE_NEWUSER|unix.CLONE_NEWNET, Env())
	if err != nil {
		return nil, err
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_SETNS, uintptr(activator.PidFD), unix.CLONE_NEWNET, 0); errno != 0 {
		return nil, fmt.Errorf("enter the engine's network: %w", errno)
	}
	return activator, nil
}

// configureActivator gives the activator its IDs and its job, and returns its user namespace.
// It must run in the box's root.
func configureActivator(activator *userns.Child, p Config) (*os.File, error) {
	if err := activator.MapSameIDs(); err != nil {
		return nil, fmt.Errorf("map the IDs of the nested namespace: %w", err)
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", activator.PID))
	if err != nil {
		return nil, err
	}
	if !p.Nested.IsEngine() {
		activator.Stop()
		return namespace, nil
	}
	if err := sendActivatorConfig(activator, p); err != nil {
		return namespace, fmt.Errorf("prepare the nested engine: %w", err)
	}
	return namespace, nil
}

func (p *Config) engineHasRun() bool {
	return p.Nested.IsEngine() && unix.Access(engineLog, unix.F_OK) == nil
}

// sendActivatorConfig returns once the activator is confined.
func sendActivatorConfig(activator *userns.Child, p Config) error {
	defer activator.Conn.Close()
	_ = unix.Unlink(EngineSocket)
	listener, err := wire.Listen(EngineSocket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(EngineSocket, 0o660); err != nil {
		return err
	}
	// An engine that saw these would take itself for a client.
	env := slices.DeleteFunc(slices.Clone(p.Env), func(variable wire.Text) bool {
		name, _, _ := strings.Cut(string(variable), "=")
		return name == "DOCKER_HOST" || name == "CONTAINER_HOST"
	})
	if err := wire.Send(activator.Conn, activatorConfig{p.Nested, env}, listener); err != nil {
		return err
	}
	_, _, err = receiveReply(activator.Conn)
	return err
}
