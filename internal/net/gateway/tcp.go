package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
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
	dialled *relay // nil until the far end has answered
	expiry  *time.Timer
}

// holdSYN keeps the box waiting in connect until the far end has answered.
func (g *Gateway) holdSYN(s syn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if known, repeated := g.pending[s.flow]; repeated {
		if known.dialled != nil {
			g.inject(s.to.Addr(), s.packet())
		}
		return
	}
	if len(g.pending) >= maxPending {
		return
	}
	g.pending[s.flow] = pendingConn{}
	go g.answer(s)
}

func (g *Gateway) answer(s syn) {
	dialled, err := g.connect(s.to)
	g.mu.Lock()
	if err == nil {
		expiry := time.AfterFunc(acceptTimeout, func() {
			if abandoned := g.takeDialled(s.flow); abandoned != nil {
				abandoned.close()
			}
		})
		g.pending[s.flow] = pendingConn{dialled, expiry}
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

// takeDialled takes the relay that was dialled for a flow, if there is one.
func (g *Gateway) takeDialled(f flow) *relay {
	g.mu.Lock()
	defer g.mu.Unlock()
	pending := g.pending[f]
	if pending.dialled != nil {
		delete(g.pending, f)
		pending.expiry.Stop()
	}
	return pending.dialled
}

func (g *Gateway) acceptConnection(listener int) error {
	return g.accept(listener, func(f flow) (*relay, error) {
		if dialled := g.takeDialled(f); dialled != nil {
			return dialled, nil
		}
		return g.connect(f.to) // from a nested bridge
	})
}

// accept takes one connection from the box and serves it with what find gives.
func (g *Gateway) accept(listener int, find func(flow) (*relay, error)) error {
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
		r, err := find(flow{addrPort(from), box.LocalAddr().(*net.TCPAddr).AddrPort()})
		if err != nil {
			abort(box)
			return
		}
		defer r.close()
		r.serve(box, sent)
	}()
	return nil
}

// connect decides what answers at an address that the box dialled.
func (g *Gateway) connect(to netip.AddrPort) (*relay, error) {
	if to == resolverAddress() {
		return &relay{Gateway: g}, nil
	}
	return g.connectTo(g.names.destinationAt(to))
}

func (g *Gateway) connectTo(t policy.Destination) (*relay, error) {
	conn, counters, err := g.open(g.ctx, "tcp", t)
	if isAllowable(err) && isWebPort(t.Port) && g.explains(t) {
		return &relay{Gateway: g, destination: t, refused: err}, nil
	} else if err != nil {
		return nil, err
	}
	return &relay{Gateway: g, destination: t, far: conn, counters: counters, screen: g.screens(t)}, nil
}
