package gateway

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"paddock/internal/net/policy"
)

// ErrOutside marks a port or an address that a box has, but that is not its own.
var ErrOutside = errors.New("leads out of the box")

// checkOwn refuses a port that nobody should be sent to as the box's.
func checkOwn(port uint16, hostPorts []uint16) error {
	if slices.Contains(hostPorts, port) {
		return fmt.Errorf("port %d of the box is among its host_ports, and %w", port, ErrOutside)
	}
	return nil
}

// openHostPorts runs in the box. Its IPv6 loopback may be missing.
func openHostPorts(ports []uint16) (listeners []*os.File, err error) {
	for _, port := range ports {
		for _, addr := range loopbacks() {
			if listener, err := listenOn(netip.AddrPortFrom(addr, port)); err == nil {
				listeners = append(listeners, listener)
			} else if addr.Is4() {
				return listeners, fmt.Errorf("open port %d: %w", port, err)
			}
		}
	}
	return listeners, nil
}

func (g *Gateway) acceptForHost(listener int) error {
	return g.accept(listener, func(f flow) (*relay, error) { return g.connectToHost(f.to.Port()) })
}

func (g *Gateway) connectToHost(port uint16) (*relay, error) {
	t := policy.Destination{Name: "localhost", Port: port}
	if !slices.Contains(g.policy.HostPorts, t.Port) {
		return nil, errOffLimits
	}
	conn, err := firstSuccess(g.ctx, loopbacks(), addressHeadStart, dialerFor("tcp", t.Port), closeConn)
	counters := g.record(t, "tcp", err)
	if err != nil {
		return nil, err
	}
	return &relay{Gateway: g, destination: policy.Destination{Port: t.Port}, far: conn, counters: counters}, nil
}
