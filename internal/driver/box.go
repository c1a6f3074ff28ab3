package driver

import (
	"io"
	"net"
	"net/netip"
	"time"

	"paddock/internal/guest"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
)

// A Box is a running machine. Its commands run side by side. It may also have any
// of the optional interfaces in this file.
type Box interface {
	// Start starts a command. One that cannot start gives a *StartError, which for
	// a foreground command may instead come from Wait. See also Run.
	Start(command Command, streams Streams) (Process, error)
	// Archive writes a file or tree of the box as a tar stream.
	Archive(path string, tar io.Writer) error
	// Extract puts the file or tree of a stream from Archive at path, or inside
	// it if it is a directory. The box's user owns the result.
	Extract(path string, tar io.Reader) error
}

// Booted is a box in the process that booted it.
type Booted interface {
	Box
	// Detach lets a Detachable box outlive this process.
	Detach() error
	// Close stops the box unless it was detached.
	Close()
}

// Connected is a Box whose network Paddock carries, and can show and change.
type Connected interface {
	// Dial connects to a TCP port on the box's loopback.
	Dial(port uint16) (net.Conn, error)
	Report() (gateway.Report, error)
	Services() ([]gateway.Service, error)
	// Allow widens the box's rules until it stops.
	Allow(policy.Pattern) error
	// Forward opens a port until the box stops, and returns it with the host's side filled in.
	Forward(policy.Port) (policy.Port, error)
}

// Serving is a Connected box whose servers dim's external URLs can lead to.
type Serving interface {
	// DialServer connects to a port of a nested container or, without an
	// address, of the box itself. For any other it gives gateway.ErrOutside.
	DialServer(container netip.Addr, port uint16) (net.Conn, error)
}

// Metered is a Box that knows how much of its limits it uses.
type Metered interface {
	Usage() (cgroup.Usage, error)
}

// Resizable is a Box whose limits can change while it runs.
type Resizable interface {
	// SetLimits changes those that are not zero, all of them or none.
	SetLimits(cgroup.Limits) error
}

// ShutdownGrace is how long a box's processes may take over SIGTERM at a shutdown.
const ShutdownGrace = guest.ShutdownGrace

// Terminable is a Box that can ask its processes to end, without starting one.
type Terminable interface {
	// WindDown sends SIGTERM to every process, and kills those that outlast the
	// grace. The box is then good only for Stop.
	WindDown(grace time.Duration) error
}

// Lingering is a Box that ends by itself when the process that is booting it is
// killed, but takes a moment to. Meanwhile it could be mistaken for a running box.
type Lingering interface {
	// IsDetached waits until the box is either detached or ending.
	IsDetached() bool
}
