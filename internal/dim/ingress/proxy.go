package ingress

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"time"

	"paddock/internal/net/buffers"
)

const (
	// flushDelay bounds how long a slow reply of known length waits in our
	// buffer. Streams and events are passed on at once.
	flushDelay = 20 * time.Millisecond
	maxIdle    = 512
	// maxDials bounds the threads that wait on one server which accepts nothing.
	maxDials = 16
	// idleTimeout is under the five seconds after which Node's servers hang up,
	// so that no request goes down a connection that is being closed.
	idleTimeout = 4 * time.Second
)

func newTransport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: 30 * time.Second, DisableCompression: true}
}

// A proxy passes requests to one origin, with the visitor's Host.
type proxy struct {
	origin    *url.URL
	transport http.RoundTripper
	failure   func(error) string
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request, scheme string) {
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).EnableFullDuplex()
	}
	// A reply without a type is not given a guessed one.
	w.Header()["Content-Type"] = nil
	reverse := httputil.ReverseProxy{
		Transport: p.transport, BufferPool: &buffers.Pool, FlushInterval: flushDelay, ErrorLog: discardLog(),
		Rewrite: func(request *httputil.ProxyRequest) {
			to := request.Out.URL
			to.Scheme, to.Host, to.RawQuery = p.origin.Scheme, p.origin.Host, request.In.URL.RawQuery
			request.SetXForwarded()
			request.Out.Header.Set("X-Forwarded-Proto", scheme)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			explain(w, http.StatusBadGateway, p.failure(err))
		},
	}
	reverse.ServeHTTP(w, r)
}

// discardLog is the log of what visitors and workspaces do wrong, with which they
// could otherwise fill the disk.
var discardLog = sync.OnceValue(func() *log.Logger { return log.New(io.Discard, "", 0) })

func staticProxy(origin *url.URL) *proxy {
	return &proxy{origin, newTransport(), func(error) string { return "The server behind this URL does not answer." }}
}

// A route is a URL that is being served.
type route struct {
	binding
	proxy
	// end closes every connection into the workspace.
	end context.CancelFunc
}

func (s *Service) newRoute(b binding) *route {
	life, end := context.WithCancel(s.ctx)
	to := &upstream{workspaces: s.workspaces, workspace: b.Workspace, Target: b.Target}
	transport := newTransport()
	// Development servers sign their own certificates, and the hop never leaves the workspace.
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	dialling := make(chan struct{}, maxDials)
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
		select {
		case dialling <- struct{}{}:
			defer func() { <-dialling }()
		case <-time.After(lookupTimeout):
			return nil, os.ErrDeadlineExceeded
		}
		conn, err := to.dial(life)
		if err != nil {
			return nil, err
		}
		return &boundConn{conn, context.AfterFunc(life, func() { _ = conn.Close() })}, nil
	}
	origin := &url.URL{Scheme: b.Target.Protocol, Host: fmt.Sprint("localhost:", b.Target.Port)}
	return &route{b, proxy{origin, transport, to.explain}, end}
}

// A boundConn is closed when its route ends.
type boundConn struct {
	net.Conn
	release func() bool
}

func (c *boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *boundConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}
