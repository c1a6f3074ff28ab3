package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

const (
	httpsPort = 443
	// addressHeadStart is how long one address of a name has before the next is tried too.
	addressHeadStart = 250 * time.Millisecond
	// proxiedLookup bounds a lookup that is only a check: behind a proxy there may be no DNS.
	proxiedLookup = time.Second
)

// check is the one place where the box's rules are applied.
func (g *Gateway) check(t target) error {
	switch rules := g.rules.Load(); {
	case rules.permit(t):
		return nil
	case rules.Mode == Deny:
		return errDenied
	}
	return errNotAllowed
}

// open connects to a target if the policy lets it, and enters the outcome in the ledger.
func (g *Gateway) open(ctx context.Context, protocol string, t target) (net.Conn, *tally, error) {
	if alias, ok := g.policy.aliasAt(t); ok && protocol == "tcp" {
		conn, err := new(net.Dialer).DialContext(ctx, protocol, alias.Address)
		return conn, g.record(target{name: alias.Name, port: alias.Port}, protocol, err), err
	}
	conn, err := g.dial(ctx, protocol, t)
	return conn, g.record(t, protocol, err), err
}

func (g *Gateway) record(t target, protocol string, err error) *tally {
	if !g.rules.Load().filter() {
		t = g.names.labelled(t)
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
func (g *Gateway) dial(ctx context.Context, protocol string, t target) (net.Conn, error) {
	if err := g.check(t); err != nil {
		return nil, err
	}
	if protocol == "udp" && t.port == httpsPort && g.screens(t) {
		return nil, errQUIC
	}
	if protocol == "tcp" && g.policy.Proxy.takes(t) {
		// Most proxies tunnel to the HTTPS port only, and the host's own programs go round them for the rest.
		if conn, err := g.dialByProxy(ctx, t); !errors.Is(err, errProxyDeclined) || t.port == httpsPort {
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
		return dialerFor(protocol, t.port)(ctx, addr)
	}, closeConn)
}

func dialerFor(protocol string, port uint16) func(context.Context, netip.Addr) (net.Conn, error) {
	return func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, protocol, netip.AddrPortFrom(addr, port).String())
	}
}

func closeConn(conn net.Conn) { _ = conn.Close() }

func (g *Gateway) addressesFor(ctx context.Context, t target) ([]netip.Addr, error) {
	if t.name == "" {
		return []netip.Addr{t.addr}, nil
	}
	return g.names.lookUp(ctx, t.name)
}

// checkAddress judges where a name really leads.
func (g *Gateway) checkAddress(t target, addr netip.Addr) error {
	t.addr = addr
	if err := g.check(t); err != nil {
		return err
	}
	return g.routes.check(addr)
}

func (g *Gateway) dialByProxy(ctx context.Context, t target) (net.Conn, error) {
	// The proxy picks the address. If it runs on this machine, a name could lead it to our loopback.
	brief, cancel := context.WithTimeout(ctx, proxiedLookup)
	defer cancel()
	addrs, _ := g.addressesFor(brief, t)
	for _, addr := range addrs {
		if err := g.checkAddress(t, addr); errors.As(err, new(refusal)) {
			return nil, err
		}
	}
	return g.policy.Proxy.tunnel(ctx, t)
}

// screens reports whether the names inside a connection must be checked too.
// An address that is allowed as such is allowed with all that it serves.
func (g *Gateway) screens(t target) bool {
	_, isAlias := g.policy.aliasAt(t)
	return !isAlias && (g.policy.Mode == Deny || g.policy.Mode == Allow && t.name != "")
}

// checkClaim judges a server name or Host header in a connection to t.
func (g *Gateway) checkClaim(t target, claimed string) error {
	claim := target{name: hostName(claimed), port: t.port}
	switch {
	case claim.name == "" || claim.name == t.name:
		return nil
	case slices.Contains(fullNames(claim.name), t.name):
		return nil
	case g.policy.Mode == Deny && g.check(claim) == nil:
		return nil
	}
	return g.refuseClaim(t, claimed)
}

func (g *Gateway) refuseClaim(t target, claimed string) error {
	claim := target{name: hostName(claimed), port: t.port}
	if _, err := netip.ParseAddr(claim.name); err != nil && !validName(claim.name) {
		claim.name = "(malformed)"
	}
	err := refusal("asked for at the address of " + t.host())
	g.record(claim, "tcp", err)
	return err
}
