package secret

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

const maxCertificates = 256

// An Interceptor stands in the HTTPS connections of one box to the hosts of its secrets.
type Interceptor struct {
	authority Authority
	mask      mask
	sessions  tls.ClientSessionCache
	buffers   bufferPool

	mu           sync.Mutex
	certificates map[string]*tls.Certificate
}

// NewInterceptor returns an Interceptor that masks all of the box's secrets, whoever replies.
func NewInterceptor(authority Authority, all []Secret) *Interceptor {
	return &Interceptor{authority: authority, mask: newMask(all), sessions: tls.NewLRUClientSessionCache(0)}
}

// A Route is where one connection goes.
type Route struct {
	Host    string
	Secrets []Secret // those that Host may be sent
	Dial    func(context.Context) (net.Conn, error)
	// Misdirected hears of a request that named another host, and Failed of one that got no reply.
	Misdirected func(host string)
	Failed      func(reason string)
}

// Serve answers a TLS connection of the box until it is closed.
func (i *Interceptor) Serve(box net.Conn, route Route) {
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return route.Dial(ctx) },
		TLSClientConfig:   &tls.Config{ServerName: route.Host, ClientSessionCache: i.sessions},
		ForceAttemptHTTP2: true, TLSHandshakeTimeout: time.Minute, ExpectContinueTimeout: time.Second,
	}
	defer transport.CloseIdleConnections()
	quiet := log.New(io.Discard, "", 0) // a message could quote a reply
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, BufferPool: &i.buffers,
		Rewrite: route.rewrite, ModifyResponse: i.maskReply, ErrorHandler: route.explain,
	}
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A shared front end would pass the secret to whichever site the request names.
		if host := (&url.URL{Host: r.Host}).Hostname(); !strings.EqualFold(strings.TrimSuffix(host, "."), route.Host) || r.Method == http.MethodConnect {
			route.Misdirected(host)
			http.Error(w, "paddock: this connection is for "+route.Host+" only", http.StatusForbidden)
			return
		}
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header()["Content-Type"] = nil       // no guessing where the server gave none
		defer i.mask.applyToHeader(w.Header()) // the trailers
		proxy.ServeHTTP(maskedWriter{w, i.mask}, r)
	})}
	_ = server.Serve(listenOnce(box, &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return i.certificate(route.Host) },
	}))
}

func (i *Interceptor) certificate(host string) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if known := i.certificates[host]; known != nil {
		return known, nil
	}
	issued, err := i.authority.issue(host)
	if err != nil {
		return nil, err
	}
	if i.certificates == nil || len(i.certificates) >= maxCertificates {
		i.certificates = map[string]*tls.Certificate{}
	}
	i.certificates[host] = issued
	return issued, nil
}

func (route Route) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "https", route.Host, r.In.URL.RawQuery
	// What the box would unpack itself cannot be masked. The transport asks for gzip, and unpacks that.
	r.Out.Header.Del("Accept-Encoding")
	r.Out.Header.Del("Sec-WebSocket-Extensions")
	reveal(r.Out.Header, route.Secrets)
}

var errUnmaskable = errors.New("the reply is in an encoding that cannot be searched for the secret")

func (i *Interceptor) maskReply(reply *http.Response) error {
	if tunnel, ok := reply.Body.(io.ReadWriteCloser); ok && reply.StatusCode == http.StatusSwitchingProtocols {
		masked := i.mask.stream
		if strings.EqualFold(reply.Header.Get("Upgrade"), "websocket") {
			masked = i.mask.messages
		}
		i.mask.applyToHeader(reply.Header)
		reply.Status = ""
		reply.Body = struct {
			io.Reader
			io.WriteCloser
		}{masked(tunnel), tunnel}
		return nil
	}
	for _, encoding := range reply.Header.Values("Content-Encoding") {
		if !strings.EqualFold(encoding, "identity") && reply.ContentLength != 0 && reply.Request.Method != http.MethodHead {
			return errUnmaskable
		}
	}
	reply.Body = struct {
		io.Reader
		io.Closer
	}{i.mask.stream(reply.Body), reply.Body}
	return nil
}

// explain uses its own words, because an error may quote the server.
func (route Route) explain(w http.ResponseWriter, r *http.Request, err error) {
	reason := "the server gave no valid reply"
	switch {
	case r.Context().Err() != nil:
		return // the box hung up
	case errors.As(err, new(*tls.CertificateVerificationError)):
		reason = "this machine does not trust the server's certificate"
	case errors.Is(err, errUnmaskable):
		reason = errUnmaskable.Error()
	}
	route.Failed(reason)
	http.Error(w, "paddock: "+route.Host+": "+reason, http.StatusBadGateway)
}

// A maskedWriter masks the headers of each reply, interim ones included.
type maskedWriter struct {
	http.ResponseWriter
	mask mask
}

func (w maskedWriter) WriteHeader(status int) {
	w.mask.applyToHeader(w.Header())
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets the proxy flush and take the connection over.
func (w maskedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A onceListener gives one connection, and ends when that is closed.
type onceListener struct {
	conns   chan net.Conn
	address net.Addr
}

func listenOnce(conn net.Conn, config *tls.Config) net.Listener {
	l := onceListener{make(chan net.Conn, 1), conn.LocalAddr()}
	l.conns <- tls.Server(watchedConn{conn, sync.OnceFunc(func() { close(l.conns) })}, config)
	return l
}

func (l onceListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (onceListener) Close() error     { return nil }
func (l onceListener) Addr() net.Addr { return l.address }

type watchedConn struct {
	net.Conn
	closed func()
}

func (c watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// A bufferPool spares each reply a new buffer.
type bufferPool struct{ pool sync.Pool }

const bufferSize = 64 << 10

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[bufferSize]byte)(buffer)) }
