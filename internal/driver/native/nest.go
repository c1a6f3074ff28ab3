//go:build linux

package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// An engine needs every capability, and must still be unable to undo the box's
// mounts. So it runs one user namespace further down, where the kernel locks
// them. That namespace owns the box's network, which the engine may rearrange:
// the only way out is still the supervisor. The keeper waits there.
//
// A box without an engine has that namespace too, for its commands if they are root's.
const (
	keeperRole = "paddock-engine"
	// An engine's overlays cannot lie on the box's own, so this folder is mounted.
	engineName    = "engine"
	engineStorage = "/var/lib/paddock-engine"
)

// keeperOrders come with the listener of driver.EngineSocket.
type keeperOrders struct {
	Engine driver.NestedEngine
	Env    []text
}

// CheckNesting implements driver.Nesting.
func (Driver) CheckNesting(engine driver.NestedEngine, dir string) error {
	if engine.IsEngine() && !userns.HasRange() {
		return fmt.Errorf("a nested engine needs several users, but %w", userns.ErrNoRange)
	}
	if userns.IsMachineRoot() {
		return checkApart(dir)
	}
	return nil
}

// addEngine gives the box an engine's storage, and leads clients to its socket.
func (p *plan) addEngine(engine driver.NestedEngine) error {
	storage := filepath.Join(string(p.Dir), engineName)
	p.Binds = append(p.Binds, bind{Source: text(storage), Target: engineStorage})
	p.Below = append(p.Below, dirEntry("/run", 0o755))
	clients := []text{"DOCKER_HOST=unix://" + driver.EngineSocket}
	if engine == driver.Podman {
		clients = append(clients, "CONTAINER_HOST=unix://"+driver.EngineSocket)
		p.Below = append(p.Below, fileEntry("/etc/containers/containers.conf.d/00-paddock.conf", podmanSettings))
	}
	p.Env = append(clients, p.Env...)
	return errors.Join(os.MkdirAll(string(p.Dir), state.DirMode), os.MkdirAll(storage, 0o711))
}

// startKeeper moves init into a network that the keeper's namespace owns. It
// comes before the pivot, after which this binary cannot be run.
func startKeeper() (*userns.Child, error) {
	keeper, err := userns.SpawnProgram("/proc/self/exe", keeperRole, unix.CLONE_NEWUSER|unix.CLONE_NEWNET, roleEnv())
	if err != nil {
		return nil, err
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_SETNS, uintptr(keeper.PidFD), unix.CLONE_NEWNET, 0); errno == unix.ENOTSUP {
		return nil, errors.New("`nested` needs a static build of this program: rebuild it with CGO_ENABLED=0")
	} else if errno != 0 {
		return nil, fmt.Errorf("enter the engine's network: %w", errno)
	}
	return keeper, nil
}

// awaitKeeper returns once the keeper's program is loaded. The kernel would
// kill it halfway if the pivot sealed the host's mounts first.
func awaitKeeper(keeper *userns.Child) error {
	if _, _, err := receiveReply(keeper.Conn); err != nil {
		return fmt.Errorf("start the nested engine's keeper: %w", err)
	}
	return nil
}

// settleKeeper runs in the box's root, and returns the keeper's user namespace.
func settleKeeper(keeper *userns.Child, p plan) (*os.File, error) {
	if err := keeper.MapSameIDs(); err != nil {
		return nil, fmt.Errorf("map the IDs of the nested namespace: %w", err)
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/user", keeper.PID))
	if err != nil {
		return nil, err
	}
	if !p.Nested.IsEngine() {
		keeper.Stop()
		return namespace, nil
	}
	return namespace, instructKeeper(keeper, p)
}

// engineHasRun runs in the box.
func engineHasRun(p *plan) bool {
	if !p.Nested.IsEngine() {
		return false
	}
	_, err := os.Lstat(engineLog)
	return err == nil
}

// instructKeeper returns once the keeper is confined.
func instructKeeper(keeper *userns.Child, p plan) error {
	defer keeper.Conn.Close()
	_ = unix.Unlink(driver.EngineSocket)
	listener, err := wire.Listen(driver.EngineSocket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := os.Chmod(driver.EngineSocket, 0o660); err != nil {
		return fmt.Errorf("prepare the nested engine: %w", err)
	}
	var env []text
	for _, variable := range p.Env {
		// An engine that saw these would take itself for a client.
		if name, _, _ := strings.Cut(string(variable), "="); name != "DOCKER_HOST" && name != "CONTAINER_HOST" {
			env = append(env, variable)
		}
	}
	if err = wire.Send(keeper.Conn, keeperOrders{p.Nested, env}, listener); err == nil {
		_, _, err = receiveReply(keeper.Conn)
	}
	if err != nil {
		return fmt.Errorf("prepare the nested engine: %w", err)
	}
	return nil
}
