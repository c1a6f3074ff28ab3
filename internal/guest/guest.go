// Package guest is the part of Paddock that runs inside a box, and the client
// that talks to it.
//
// This binary starts again as the box's init. Init sets the box up from a Plan,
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
