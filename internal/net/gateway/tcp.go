package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
)

const (
	// maxPending bounds the connections being dialled. A SYN beyond it is
	// dropped, and the box's kernel sends it again.
	maxPending = 4096
	// acceptTimeout is how long a dialled connection waits for a box that may have given up.
	acceptTimeout = 10 * time.Second
)

// A pendingConn is a connection between the box's SYN and our accept.
type pendingConn struct {
	far    *upstream // nil while dialling
	expiry *time.Timer
}

// An upstream is whatever answers a connection of the box.
type upstream struct {
	// serve calls sent once it expects nothing more from the box.
	serve func(box net.Conn, sent func())
	conn  net.Conn // nil if the supervisor itself answers
}

func (f *upstream) close() {
	if f.conn != nil {
		_ = f.conn.Close()
	}
}

// holdSYN keeps the box waiting in connect until the upstream has answered.
func (g *Gateway) holdSYN(s syn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if known := g.pending[s.flow]; known != nil {
		if known.far != nil {
			g.inject(s.to.Addr(), s.packet())
		}
		return
	}
	if len(g.pending) >= maxPending {
		return
	}
	if g.pending == nil {
		g.pending = map[flow]*pendingConn{}
	}
	a := &pendingConn{}
	g.pending[s.flow] = a
	go g.answer(s, a)
}

func (g *Gateway) answer(s syn, a *pendingConn) {
	far, err := g.connect(s.to)
	g.mu.Lock()
	if err == nil {
		a.far = far
		a.expiry = time.AfterFunc(acceptTimeout, func() {
			if abandoned := g.takeUpstream(s.flow); abandoned != nil {
				abandoned.close()
			}
		})
	} else {
		delete(g.pending, s.flow)
	}
	g.mu.Unlock()
	switch {
	case err == nil:
		g.inject(s.to.Addr(), s.packet())
	case errors.Is(err, unix.ENETUNREACH), errors.Is(err, unix.EHOSTUNREACH), errors.Is(err, unix.ETIMEDOUT):
		g.inject(s.from.Addr(), s.unreachable(noRoute(), s.packet()))
	default:
		g.inject(s.from.Addr(), s.reset())
	}
}

// takeUpstream takes the upstream that was dialled for a flow, if there is one.
func (g *Gateway) takeUpstream(f flow) *upstream {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.pending[f]
	if a == nil || a.far == nil {
		return nil
	}
	delete(g.pending, f)
	a.expiry.Stop()
	return a.far
}

func (g *Gateway) acceptConnection(listener int) error {
	return g.accept(listener, func(f flow) (*upstream, error) {
		if far := g.takeUpstream(f); far != nil {
			return far, nil
		}
		return g.connect(f.to) // from a nested bridge
	})
}

// accept takes one connection from the box and serves it with what find gives.
func (g *Gateway) accept(listener int, find func(flow) (*upstream, error)) error {
	fd, from, err := portable.Accept(listener)
	if err != nil {
		return err
	}
	sent := g.sending()
	go func() {
		defer sent()
		box, err := wire.AsStream(os.NewFile(uintptr(fd), "box"))
		if err != nil {
			return
		}
		defer box.Close()
		defer context.AfterFunc(g.ctx, func() { abort(box) })()
		far, err := find(flow{addrPort(from), box.LocalAddr().(*net.TCPAddr).AddrPort()})
		if err != nil {
			abort(box)
			return
		}
		defer far.close()
		far.serve(box, sent)
	}()
	return nil
}

// connect decides what answers at an address that the box dialled.
func (g *Gateway) connect(to netip.AddrPort) (*upstream, error) {
	if to == resolverAddress() {
		return &upstream{serve: g.serveDNS}, nil
	}
	return g.connectTo(g.names.destinationAt(to))
}

func (g *Gateway) connectTo(t policy.Destination) (*upstream, error) {
	conn, counters, err := g.open(g.ctx, "tcp", t)
	if err != nil {
		return nil, err
	}
	return relay{g, t, conn, counters, g.screens(t)}.upstream(), nil
}
