package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"paddock/internal/net/policy"
)

const (
	httpsPort = 443
	// addressHeadStart is how long one address of a name has before the next is tried too.
	addressHeadStart = 250 * time.Millisecond
	// proxiedLookupTimeout bounds a lookup that is only a check: behind a proxy there may be no DNS.
	proxiedLookupTimeout = time.Second
)

// check is the one place where the box's rules are applied.
func (g *Gateway) check(t policy.Destination) error {
	switch rules := g.rules.Load(); {
	case rules.Permit(t):
		return nil
	case rules.Mode == policy.Deny:
		return errDenied
	}
	return errNotAllowed
}

// open connects to a destination if the policy lets it, and enters the outcome in the ledger.
func (g *Gateway) open(ctx context.Context, protocol string, t policy.Destination) (net.Conn, *counters, error) {
	if alias, ok := g.policy.AliasAt(t); ok && protocol == "tcp" {
		conn, err := new(net.Dialer).DialContext(ctx, protocol, alias.Address)
		return conn, g.record(policy.Destination{Name: alias.Name, Port: alias.Port}, protocol, err), err
	}
	conn, err := g.dial(ctx, protocol, t)
	return conn, g.record(t, protocol, err), err
}

func (g *Gateway) record(t policy.Destination, protocol string, err error) *counters {
	if !g.rules.Load().Filters() {
		t = g.names.labelled(t)
	}
	defer g.saveSoon()
	if isAllowable(err) {
		g.noteDenied(t)
	}
	var refused refusal
	var errno syscall.Errno
	switch {
	case err == nil:
		return g.ledger.count(t, protocol, Allowed, "")
	case errors.As(err, &refused):
		return g.ledger.count(t, protocol, Denied, string(refused))
	case errors.As(err, &errno):
		err = errno
	case errors.As(err, new(*net.OpError)):
		err = errors.New("no answer") // its own text has a port number that differs each time
	}
	return g.ledger.count(t, protocol, Failed, err.Error())
}

// dial is the one place where a box's traffic meets an outside address.
func (g *Gateway) dial(ctx context.Context, protocol string, t policy.Destination) (net.Conn, error) {
	if err := g.check(t); err != nil {
		return nil, err
	}
	if protocol == "udp" && t.Port == httpsPort && g.screens(t) {
		return nil, errQUIC
	}
	if protocol == "tcp" && g.policy.Proxy.Takes(t) {
		// Most proxies tunnel to the HTTPS port only, and the host's own programs go round them for the rest.
		if conn, err := g.dialByProxy(ctx, t); !errors.Is(err, errProxyDeclined) || t.Port == httpsPort {
			return conn, err
		}
	}
	addrs, err := g.addressesFor(ctx, t)
	if err != nil {
		return nil, err
	}
	return firstSuccess(ctx, addrs, addressHeadStart, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		if err := g.checkAddress(t, addr); err != nil {
			return nil, err
		}
		return dialerFor(protocol, t.Port)(ctx, addr)
	}, closeConn)
}

func dialerFor(protocol string, port uint16) func(context.Context, netip.Addr) (net.Conn, error) {
	return func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, protocol, netip.AddrPortFrom(addr, port).String())
	}
}

func closeConn(conn net.Conn) { _ = conn.Close() }

func (g *Gateway) addressesFor(ctx context.Context, t policy.Destination) ([]netip.Addr, error) {
	if t.Name == "" {
		return []netip.Addr{t.Addr}, nil
	}
	return g.names.lookUp(ctx, t.Name)
}

// checkAddress judges where a name really leads.
func (g *Gateway) checkAddress(t policy.Destination, addr netip.Addr) error {
	t.Addr = addr
	if err := g.check(t); err != nil {
		return err
	}
	return g.routes.check(addr)
}

func (g *Gateway) dialByProxy(ctx context.Context, t policy.Destination) (net.Conn, error) {
	// The proxy picks the address. If it runs on this machine, a name could lead it to our loopback.
	brief, cancel := context.WithTimeout(ctx, proxiedLookupTimeout)
	defer cancel()
	addrs, _ := g.addressesFor(brief, t)
	for _, addr := range addrs {
		if err := g.checkAddress(t, addr); errors.As(err, new(refusal)) {
			return nil, err
		}
	}
	return tunnel(ctx, g.policy.Proxy, t)
}

// screens reports whether the names inside a connection must be checked too.
// An address that is allowed as such is allowed with all that it serves.
func (g *Gateway) screens(t policy.Destination) bool {
	_, isAlias := g.policy.AliasAt(t)
	return !isAlias && (g.policy.Mode == policy.Deny || g.policy.Mode == policy.Allow && t.Name != "")
}

// checkServerName judges a server name or Host header in a connection to t.
func (g *Gateway) checkServerName(t policy.Destination, claimed string) error {
	named := policy.Destination{Name: policy.NormalName(claimed), Port: t.Port}
	switch {
	case named.Name == "" || named.Name == t.Name:
		return nil
	case slices.Contains(fullNames(named.Name), t.Name):
		return nil
	case g.policy.Mode == policy.Deny && g.check(named) == nil:
		return nil
	}
	return g.refuseServerName(t, claimed)
}

func (g *Gateway) refuseServerName(t policy.Destination, claimed string) error {
	named := policy.Destination{Name: policy.NormalName(claimed), Port: t.Port}
	if _, err := netip.ParseAddr(named.Name); err != nil && !policy.ValidName(named.Name) {
		named.Name = "(malformed)"
	}
	err := refusal("asked for at the address of " + t.Host())
	g.record(named, "tcp", err)
	return err
}
