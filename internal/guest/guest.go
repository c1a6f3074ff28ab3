// Package guest is the part of Paddock that runs inside a box, and the client
// that talks to it.
//
// This binary starts again as the box's init. Init sets the box up from a Config,
// and then starts each command on request. In new namespaces it builds the whole
// box. In an engine's container or a Pod it finds most of that ready.
package guest

import (
	"time"
)

// ShutdownGrace is how long a box's processes may take over SIGTERM when the
// machine shuts down, which they must not hold up.
const ShutdownGrace = 3 * time.Second

// StandardPath is the PATH of an image that sets none.
const StandardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Env keeps an idle init or supervisor small, and free of the cgroup files
// that the Go runtime would otherwise hold open.
func Env() []string {
	return []string{"GOMAXPROCS=2", "GODEBUG=containermaxprocs=0,updatemaxprocs=0"}
}

// A NestedEngine is a container engine that runs inside a box, from the box's
// own image. It starts when a client first connects to EngineSocket.
type NestedEngine string

// The engines, named after their clients.
const (
	Docker NestedEngine = "docker"
	Podman NestedEngine = "podman"
)

// NoEngine lets a box make namespaces, as sandboxes do, and starts nothing.
const NoEngine NestedEngine = "none"

// IsEngine is false for NoEngine, and for a box that is not nested.
func (e NestedEngine) IsEngine() bool { return e != "" && e != NoEngine }

// EngineSocket is where a nested engine serves Docker's API.
const EngineSocket = "/run/docker.sock"

// Program is what an image must have to run the engine.
func (e NestedEngine) Program() string {
	if e == Docker {
		return "dockerd"
	}
	return string(e)
}
