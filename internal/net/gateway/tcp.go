package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"paddock/internal/sys/portable"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
)

const (
	// maxAttempts bounds the connections being dialled. A SYN beyond it is
	// dropped, and the box's kernel sends it again.
	maxAttempts = 4096
	// acceptPatience is how long a dialled connection waits for a box that may have given up.
	acceptPatience = 10 * time.Second
)

// An attempt is a connection between the box's SYN and our accept.
type attempt struct {
	far    *farEnd // nil while dialling
	expiry *time.Timer
}

// A farEnd is whatever answers a connection of the box.
type farEnd struct {
	// serve calls sent once it expects nothing more from the box.
	serve func(box net.Conn, sent func())
	conn  net.Conn // nil if the supervisor itself answers
}

func (f *farEnd) close() {
	if f.conn != nil {
		_ = f.conn.Close()
	}
}

// hold keeps the box waiting in connect until the far end has answered.
func (g *Gateway) hold(s syn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if known := g.attempts[s.flow]; known != nil {
		if known.far != nil {
			g.inject(s.to.Addr(), s.packet())
		}
		return
	}
	if len(g.attempts) >= maxAttempts {
		return
	}
	if g.attempts == nil {
		g.attempts = map[flow]*attempt{}
	}
	a := &attempt{}
	g.attempts[s.flow] = a
	go g.answer(s, a)
}

func (g *Gateway) answer(s syn, a *attempt) {
	far, err := g.connect(s.to)
	g.mu.Lock()
	if err == nil {
		a.far = far
		a.expiry = time.AfterFunc(acceptPatience, func() {
			if abandoned := g.claim(s.flow); abandoned != nil {
				abandoned.close()
			}
		})
	} else {
		delete(g.attempts, s.flow)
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

// claim takes the far end that was dialled for a flow, if there is one.
func (g *Gateway) claim(f flow) *farEnd {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.attempts[f]
	if a == nil || a.far == nil {
		return nil
	}
	delete(g.attempts, f)
	a.expiry.Stop()
	return a.far
}

func (g *Gateway) acceptConnection(listener int) error {
	return g.accept(listener, func(f flow) (*farEnd, error) {
		if far := g.claim(f); far != nil {
			return far, nil
		}
		return g.connect(f.to) // from a nested bridge
	})
}

// accept takes one connection from the box and serves it with what find gives.
func (g *Gateway) accept(listener int, find func(flow) (*farEnd, error)) error {
	fd, from, err := portable.Accept(listener)
	if err != nil {
		return err
	}
	sent := g.sending()
	go func() {
		defer sent()
		file := os.NewFile(uintptr(fd), "box")
		box, err := net.FileConn(file)
		_ = file.Close()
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
func (g *Gateway) connect(to netip.AddrPort) (*farEnd, error) {
	if to == resolverAddress() {
		return &farEnd{serve: g.serveDNS}, nil
	}
	return g.connectTo(g.names.targetAt(to))
}

func (g *Gateway) connectTo(t policy.Destination) (*farEnd, error) {
	conn, tally, err := g.open(g.ctx, "tcp", t)
	if err != nil {
		return nil, err
	}
	return relay{g, t, conn, tally, g.screens(t)}.farEnd(), nil
}
