package gateway

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

const (
	// maxSessions bounds the UDP flows of a box; the quietest gives way.
	maxSessions = 1024
	sessionIdle = 2 * time.Minute
	// maxEarly bounds the datagrams that wait for a flow to be dialled.
	maxEarly = 256
)

// A udpSession is a UDP flow. The Gateway's lock guards its fields.
type udpSession struct {
	conn     net.Conn // nil while dialling
	counters *counters
	early    [][]byte
	lastUsed time.Time
	end      context.CancelFunc
}

func (g *Gateway) receiveDatagram(fd int) error {
	return receive(fd, func(payload, control []byte, from unix.Sockaddr) {
		f := flow{addrPort(from), originalDestination(control)}
		switch {
		case f.to == resolverAddress():
			g.answerDatagram(f, slices.Clone(payload))
		case f.to.IsValid():
			g.sendDatagram(f, payload)
		}
	})
}

func (g *Gateway) sendDatagram(f flow, payload []byte) {
	g.mu.Lock()
	e := g.sessions[f]
	if e == nil {
		e = g.startSession(f)
	}
	e.lastUsed = time.Now()
	conn := e.conn
	if conn == nil && len(e.early) < maxEarly {
		e.early = append(e.early, slices.Clone(payload))
	}
	g.mu.Unlock()
	if conn != nil {
		g.writeDatagram(f, e, payload)
	}
}

// writeDatagram drops what a full socket cannot take: waiting would hold up every other flow, and DNS.
func (g *Gateway) writeDatagram(f flow, e *udpSession, payload []byte) {
	_ = e.conn.SetReadDeadline(time.Now().Add(sessionIdle))
	_ = rawSocket(e.conn).Control(func(fd uintptr) {
		if _, err := unix.Write(int(fd), payload); err == nil {
			e.counters.sent.Add(int64(len(payload)))
		} else if errors.Is(err, unix.ECONNREFUSED) {
			g.refuseDatagram(f)
		}
	})
}

func (g *Gateway) refuseDatagram(f flow) {
	g.inject(f.from.Addr(), f.unreachable(closedPort(), f.datagram(nil)))
}

// startSession runs under the lock.
func (g *Gateway) startSession(f flow) *udpSession {
	if len(g.sessions) >= maxSessions {
		var quietest flow
		oldest := time.Now()
		for other, e := range g.sessions {
			if !e.lastUsed.After(oldest) {
				quietest, oldest = other, e.lastUsed
			}
		}
		g.sessions[quietest].end()
		delete(g.sessions, quietest)
	}
	ctx, end := context.WithCancel(g.ctx)
	e := &udpSession{end: end}
	g.sessions[f] = e
	sent := g.sending()
	go func() {
		g.runSession(ctx, f, e, sent)
		end()
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.sessions[f] == e {
			delete(g.sessions, f)
		}
	}()
	return e
}

func (g *Gateway) runSession(ctx context.Context, f flow, e *udpSession, sent func()) {
	defer sent()
	conn, counters, err := g.open(ctx, "udp", g.names.destinationAt(f.to))
	if err != nil {
		g.refuseDatagram(f)
		return
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	g.mu.Lock()
	e.conn, e.counters = conn, counters
	for _, payload := range e.early {
		g.writeDatagram(f, e, payload)
	}
	e.early = nil
	g.mu.Unlock()
	sent()

	passOn := func(payload, _ []byte, _ unix.Sockaddr) {
		counters.received.Add(int64(len(payload)))
		g.inject(f.from.Addr(), f.reversed().datagram(payload))
	}
	for {
		// Each datagram puts the deadline off, whichever way it goes.
		_ = conn.SetReadDeadline(time.Now().Add(sessionIdle))
		err := portable.WhenReadable(conn.(syscall.Conn), func(fd int) error { return receive(fd, passOn) })
		if errors.Is(err, unix.ECONNREFUSED) {
			g.refuseDatagram(f)
		} else if _, fromNetwork := errors.AsType[unix.Errno](err); err != nil && !fromNetwork {
			return // the flow is idle, or its socket is closed
		}
		g.mu.Lock()
		e.lastUsed = time.Now()
		g.mu.Unlock()
	}
}
