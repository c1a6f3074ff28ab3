package gateway

import (
	"errors"
	"net/netip"
)

// On macOS no box's network is captured, and a Gateway could dial nothing.
type hostRoutes struct{}

func (hostRoutes) check(netip.Addr) error { return errors.ErrUnsupported }
func (hostRoutes) close()                 {}

func (*Gateway) receiveSYN(int) error           { return errors.ErrUnsupported }
func originalDestination([]byte) netip.AddrPort { return netip.AddrPort{} }
