package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/net/inspect"
	"paddock/internal/net/policy"
	"paddock/internal/net/secret"
	"paddock/internal/sys/portable"
)

// A relay is one TCP connection of the box, with its far end dialled.
type relay struct {
	*Gateway
	destination policy.Destination
	far         net.Conn // nil for a connection that the gateway answers: a refused one, or one to its resolver
	refused     error
	counters    *counters
	screen      bool
}

func (r *relay) close() {
	if r.far != nil {
		_ = r.far.Close()
	}
}

// serve calls sent once it expects nothing more from the box.
func (r *relay) serve(box net.Conn, sent func()) {
	if r.refused != nil {
		sent()
		r.explain(box)
		return
	}
	if r.far == nil {
		sent()
		r.serveDNS(box)
		return
	}
	var early bytes.Buffer // what was read from the box and not yet passed on
	if secrets := r.policy.SecretsFor(r.destination); len(secrets) > 0 && opensWithTLS(box, r.far) {
		hello, err := inspect.ReadHello(io.TeeReader(box, &early))
		if name := policy.NormalName(hello.ServerName); err == nil && hello.MayBeHTTP() && (name == "" || name == r.destination.Name) {
			sent()
			r.intercept(meteredConn{box, io.MultiReader(&early, box), r.counters}, secrets)
			return
		}
	}
	join(box, r.far, func() error {
		defer sent()
		out := countedWriter{r.far, &r.counters.sent}
		if r.screen {
			err := inspect.Screen(out, io.MultiReader(&early, box), func(name string) error { return r.checkServerName(r.destination, name) })
			if errors.Is(err, inspect.ErrMalformed) {
				r.record(r.destination, "tcp", refusal(inspect.ErrMalformed.Error()))
			}
			if err != nil {
				return err
			}
		}
		if _, err := early.WriteTo(out); err != nil {
			return err
		}
		return copyConn(r.far, box, &r.counters.sent)
	}, func() error { return copyConn(box, r.far, &r.counters.received) })
}

func (r *relay) intercept(box net.Conn, secrets []secret.Secret) {
	// A client may connect long before its first request, and servers hang up on the silent.
	var used atomic.Bool
	defer time.AfterFunc(2*time.Second, func() {
		if !used.Swap(true) {
			_ = r.far.Close()
		}
	}).Stop()
	r.interceptor().Serve(box, secret.Route{
		Host: r.destination.Name, Secrets: secrets,
		Dial: func(ctx context.Context) (net.Conn, error) {
			if !used.Swap(true) {
				return r.far, nil
			}
			return r.dial(ctx, "tcp", r.destination)
		},
		Misdirected: func(host string) { _ = r.refuseServerName(r.destination, host) },
		Failed:      func(reason string) { r.ledger.count(r.destination, "tcp", Failed, reason) },
	})
}

func (g *Gateway) newInterceptor() *secret.Interceptor {
	var all []secret.Secret
	for _, s := range g.policy.Secrets {
		all = append(all, s.Secret)
	}
	return secret.NewInterceptor(g.policy.Authority, all)
}

// opensWithTLS waits for either side to speak, and consumes nothing.
func opensWithTLS(box, far net.Conn) bool {
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if rawSocket(far) != nil {
			peek(far)
			_ = box.SetReadDeadline(time.Now())
		}
	}()
	first := peek(box)
	_ = far.SetReadDeadline(time.Now())
	<-watched
	_ = box.SetReadDeadline(time.Time{})
	_ = far.SetReadDeadline(time.Time{})
	return first == inspect.HandshakeRecord
}

// peek waits for a socket's next byte. It gives 0 if there is none.
func peek(conn net.Conn) byte {
	var next [1]byte
	_ = portable.WhenReadable(conn.(syscall.Conn), func(fd int) error {
		_, _, err := unix.Recvfrom(fd, next[:], unix.MSG_PEEK)
		return err
	})
	return next[0]
}

// A meteredConn is the box's end of a connection that the supervisor answers.
type meteredConn struct {
	net.Conn
	input    io.Reader
	counters *counters
}

func (c meteredConn) Read(into []byte) (int, error) {
	size, err := c.input.Read(into)
	c.counters.sent.Add(int64(size))
	return size, err
}

func (c meteredConn) Write(data []byte) (int, error) {
	return countedWriter{c.Conn, &c.counters.received}.Write(data)
}
