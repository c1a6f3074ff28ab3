package driver

import (
	"net"
	"net/netip"

	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
)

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

// Serving is a Connected box whose servers can be shown to visitors.
type Serving interface {
	// DialServer connects to a port of a nested container or, without an
	// address, of the box itself. For any other it gives gateway.ErrOutside.
	DialServer(container netip.Addr, port uint16) (net.Conn, error)
}

// Metered is a Box that knows how much of its limits it uses.
type Metered interface {
	Usage() (cgroup.Usage, error)
}
