//go:build linux

package guest

import (
	"fmt"
	"os"
	"path/filepath"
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
// the only way out is still the supervisor. The launcher is a process that waits
// there for the engine's first client.
//
// A box without an engine has that namespace too, for its commands if they are root's.
const (
	launcherRole = "paddock-engine"
	// An engine's overlays cannot lie on the box's own, so this folder is mounted.
	engineName    = "engine"
	engineStorage = "/var/lib/paddock-engine"
)

// A launcherConfig comes with the listener of EngineSocket.
type launcherConfig struct {
	Engine NestedEngine
	Env    []wire.Text
}

// AddEngine gives the box an engine's storage, and leads clients to its socket. It runs on the host.
func (p *Plan) AddEngine(engine NestedEngine) error {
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

// startLauncher moves init into a network that the launcher's namespace owns. It
// comes before the pivot, after which this binary cannot be run.
func startLauncher() (*userns.Child, error) {
	launcher, err := userns.SpawnProgram("/proc/self/exe", launcherRole, unix.CLONE_NEWUSER|unix.CLONE_NEWNET, Env())
	if err != nil {
		return nil, err
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_SETNS, uintptr(launcher.PidFD), unix.CLONE_NEWNET, 0); errno != 0 {
		return nil, fmt.Errorf("enter the engine's network: %w", errno)
	}
	return launcher, nil
}

// awaitLauncher returns once the launcher's program is loaded. The kernel would
// kill it halfway if the pivot sealed the host's mounts first.
func awaitLauncher(launcher *userns.Child) error {
	if _, _, err := receiveReply(launcher.Conn); err != nil {
		return fmt.Errorf("start the nested engine's launcher: %w", err)
	}
	return nil
}

// configureLauncher gives the launcher its IDs and its job, and returns its user namespace.
// It must run in the box's root.
func configureLauncher(launcher *userns.Child, p Plan) (*os.File, error) {
	if err := launcher.MapSameIDs(); err != nil {
		return nil, fmt.Errorf("map the IDs of the nested namespace: %w", err)
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", launcher.PID))
	if err != nil {
		return nil, err
	}
	if !p.Nested.IsEngine() {
		launcher.Stop()
		return namespace, nil
	}
	return namespace, sendLauncherConfig(launcher, p)
}

func (p *Plan) engineHasRun() bool {
	return p.Nested.IsEngine() && unix.Access(engineLog, unix.F_OK) == nil
}

// sendLauncherConfig returns once the launcher is confined.
func sendLauncherConfig(launcher *userns.Child, p Plan) error {
	defer launcher.Conn.Close()
	_ = unix.Unlink(EngineSocket)
	listener, err := wire.Listen(EngineSocket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(EngineSocket, 0o660); err != nil {
		return fmt.Errorf("prepare the nested engine: %w", err)
	}
	var env []wire.Text
	for _, variable := range p.Env {
		// An engine that saw these would take itself for a client.
		if name, _, _ := strings.Cut(string(variable), "="); name != "DOCKER_HOST" && name != "CONTAINER_HOST" {
			env = append(env, variable)
		}
	}
	err = wire.Send(launcher.Conn, launcherConfig{p.Nested, env}, listener)
	if err == nil {
		_, _, err = receiveReply(launcher.Conn)
	}
	if err != nil {
		return fmt.Errorf("prepare the nested engine: %w", err)
	}
	return nil
}
