package secret

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"sync/atomic"

	"paddock/internal/net/buffers"
)

// serveHTTP2 passes on each stream of an HTTP/2 connection, in HTTP/1 if the server knows no better.
func (i *Interceptor) serveHTTP2(box *tls.Conn, route Route) {
	transport := &http.Transport{
		DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return route.Dial(ctx) },
		TLSClientConfig: i.clientConfig(route), TLSHandshakeTimeout: handshakeTimeout,
		ForceAttemptHTTP2: true, DisableCompression: true,
	}
	defer transport.CloseIdleConnections()
	quiet := log.New(io.Discard, "", 0) // a message could quote a reply
	listener := onceListener{make(chan net.Conn, 1), box.LocalAddr()}
	listener.conns <- box
	server := &http.Server{
		ErrorLog: quiet,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(listener.conns)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if refused := route.checkHost(request); refused != nil {
				http.Error(w, refused.text, refused.status)
				return
			}
			s := &http2Stream{ResponseWriter: w, mask: i.mask, route: route, box: box}
			proxy := &httputil.ReverseProxy{
				Transport: transport, ErrorLog: quiet, BufferPool: &buffers.Pool,
				Rewrite: s.rewrite, ModifyResponse: s.takeReply, ErrorHandler: s.fail,
			}
			defer i.mask.applyToHeader(w.Header()) // the trailers
			proxy.ServeHTTP(s, request)
		}),
	}
	_ = server.Serve(listener)
}

// An http2Stream is one request and the writer of its reply. It has no Flush
// for the proxy to find, because the moment of each flush shows on the wire.
type http2Stream struct {
	http.ResponseWriter
	mask  mask
	route Route
	box   *tls.Conn
	// multiplexed says that the server speaks HTTP/2 too.
	multiplexed atomic.Bool
	bodyFollows bool
}

func (s *http2Stream) rewrite(r *httputil.ProxyRequest) {
	r.Out = r.Out.WithContext(httptrace.WithClientTrace(r.Out.Context(), &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			secured, isTLS := got.Conn.(*tls.Conn)
			s.multiplexed.Store(isTLS && secured.ConnectionState().NegotiatedProtocol == "h2")
		},
	}))
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "https", s.route.Host, r.In.URL.RawQuery
	// The proxy has dropped headers such as Forwarded, and copied the trailers before they have values.
	r.Out.Header, r.Out.Trailer = r.In.Header.Clone(), r.In.Trailer
	if r.Out.Body != nil {
		// The transport reports a broken stream only once closing this has ended its wait for the box.
		r.Out.Body = r.In.Body
	}
	s.route.prepare(r.Out)
}

func (s *http2Stream) takeReply(reply *http.Response) error {
	s.bodyFollows = hasBody(reply)
	reply.Body = watchedBody{reply.Body, func(err error) { s.passOnLoss(reply.Request, err) }}
	return s.mask.maskBody(reply)
}

// WriteHeader masks the headers of each reply, interim ones included.
func (s *http2Stream) WriteHeader(status int) {
	header := s.Header()
	s.mask.applyToHeader(header)
	for _, name := range []string{"Content-Type", "Content-Length", "Date"} {
		if _, given := header[name]; !given {
			header[name] = nil // or one would be made up
		}
	}
	s.ResponseWriter.WriteHeader(status)
	// Otherwise the headers must end the stream themselves: gRPC reads its status from them only then.
	if s.bodyFollows {
		_ = http.NewResponseController(s.ResponseWriter).Flush()
	}
}

func (s *http2Stream) Write(piece []byte) (int, error) {
	size, err := s.ResponseWriter.Write(piece)
	if err != nil {
		return size, err
	}
	return size, http.NewResponseController(s.ResponseWriter).Flush()
}

// fail ends a stream that got no reply. To return would make up an empty one.
func (s *http2Stream) fail(_ http.ResponseWriter, request *http.Request, err error) {
	if request.Context().Err() == nil {
		if refused := s.route.report(err); refused != nil {
			http.Error(s.ResponseWriter, refused.text, refused.status)
			return
		}
	}
	s.passOnLoss(request, err)
	panic(http.ErrAbortHandler)
}

// passOnLoss closes the box's connection if the server's was lost, and not just
// one stream. Clients tell the two apart, and try again after the first.
func (s *http2Stream) passOnLoss(request *http.Request, err error) {
	if s.multiplexed.Load() && request.Context().Err() == nil && !errors.As(err, new(streamReset)) {
		_ = s.box.NetConn().Close()
	}
}

// A streamReset has the fields of net/http's private error for a reset stream,
// which converts itself to any such type.
type streamReset struct {
	StreamID uint32
	Code     uint32
	Cause    error
}

func (streamReset) Error() string { return "the stream was reset" }

// A watchedBody tells of a failure to read it.
type watchedBody struct {
	io.ReadCloser
	failed func(error)
}

func (b watchedBody) Read(into []byte) (int, error) {
	size, err := b.ReadCloser.Read(into)
	if err != nil && err != io.EOF {
		b.failed(err)
	}
	return size, err
}

// A onceListener gives the connections in its channel, and ends when that is closed.
type onceListener struct {
	conns   chan net.Conn
	address net.Addr
}

func (l onceListener) Accept() (net.Conn, error) {
	if conn, open := <-l.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (onceListener) Close() error     { return nil }
func (l onceListener) Addr() net.Addr { return l.address }
