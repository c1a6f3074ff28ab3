package secret

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"

	"paddock/internal/net/buffers"
)

// An http1Relay pairs an HTTP/1 connection of the box with one to the server.
// Each direction runs by itself, and its end is passed on. So the server, not
// the relay, decides what a half-closed request or an early reply means, and
// no request is ever sent twice.
type http1Relay struct {
	*Interceptor
	route       Route
	box, server *peer
	// asked has the request whose reply is due, and answered says when that has been passed on.
	asked    chan *http.Request
	answered chan outcome
}

type outcome int

const (
	connectionOver outcome = iota // also what a closed channel gives
	connectionKept
	protocolSwitched
)

func (i *Interceptor) serveHTTP1(box *tls.Conn, route Route) {
	r := &http1Relay{Interceptor: i, route: route, box: newPeer(box), asked: make(chan *http.Request, 1), answered: make(chan outcome, 1)}
	request, err := r.nextRequest()
	if err != nil {
		return
	}
	if err := r.connect(); err != nil {
		r.refuse(route.report(err))
		return
	}
	defer r.server.cut()
	go func() {
		defer close(r.answered)
		if r.relayReplies() == nil {
			_ = r.box.conn.Close()
		} else {
			r.box.cut()
		}
	}()
	err = r.relayRequests(request)
	if failure, isNetwork := errors.AsType[*net.OpError](err); errors.Is(err, errRefused) || (isNetwork && failure.Op == "read") {
		r.server.cut() // nobody waits for a reply
	} else {
		r.server.closeWrite()
	}
	for range r.answered {
	}
}

func (r *http1Relay) connect() error {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	conn, err := r.route.Dial(ctx)
	if err != nil {
		return err
	}
	config := r.clientConfig(r.route)
	config.NextProtos = []string{"http/1.1"}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return err
	}
	r.server = newPeer(secured)
	return nil
}

var errRefused = errors.New("the request was refused")

// nextRequest reads a request's head, and answers it if it may not go on.
func (r *http1Relay) nextRequest() (*http.Request, error) {
	if _, err := r.box.in.Peek(1); err != nil {
		return nil, err
	}
	r.box.limit.N = longestHead
	request, err := http.ReadRequest(r.box.in)
	r.box.limit.N = math.MaxInt64
	if err != nil {
		r.refuse(&refusal{http.StatusBadRequest, "paddock: a secret's host takes only valid HTTP"})
		return nil, errRefused
	}
	if refused := r.route.checkHost(request); refused != nil {
		r.refuse(refused)
		return nil, errRefused
	}
	return request, nil
}

// refuse sends a last reply, if there is one.
func (r *http1Relay) refuse(refused *refusal) {
	if refused == nil {
		return
	}
	reply := http.Response{
		StatusCode: refused.status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}},
		Body:   io.NopCloser(strings.NewReader(refused.text + "\n")), ContentLength: int64(len(refused.text) + 1),
	}
	_ = reply.Write(r.box.conn)
	_ = r.box.conn.CloseWrite()
}

// relayRequests runs until the box ends its side, or a request cannot be passed on.
func (r *http1Relay) relayRequests(request *http.Request) error {
	for {
		r.route.prepare(request)
		r.asked <- request
		if err := r.sendRequest(request); err != nil {
			return err
		}
		// This notices the end of the box's side while the reply is still due.
		if _, err := r.box.in.Peek(1); err != nil {
			return err
		}
		switch <-r.answered {
		case connectionOver:
			return nil
		case protocolSwitched:
			_, err := io.Copy(r.server.conn, r.box.in)
			return err
		case connectionKept:
		}
		var err error
		if request, err = r.nextRequest(); err != nil {
			return err
		}
	}
}

// sendRequest serializes the request again, so that the server cannot read it otherwise than we did.
func (r *http1Relay) sendRequest(request *http.Request) error {
	target := request.RequestURI
	if request.URL.IsAbs() {
		target = request.URL.RequestURI()
	}
	start := fmt.Sprintf("%s %s %s\r\nHost: %s", request.Method, target, request.Proto, request.Host)
	chunked := len(request.TransferEncoding) > 0
	if chunked {
		announceChunks(request.Header, request.Trailer)
	}
	if err := r.server.writeHead(start, request.Header); err != nil {
		return err
	}
	if err := r.server.writeBody(request.Body, chunked); err != nil || !chunked {
		return err
	}
	return r.server.writeHead(lastChunk, request.Trailer)
}

// relayReplies runs until the server ends its side. It returns nil if every reply was complete.
func (r *http1Relay) relayReplies() error {
	for {
		_, err := r.server.in.Peek(1)
		var request *http.Request
		select {
		case request = <-r.asked:
		default:
			return nil // the server has closed an idle connection, perhaps after an unrequested reply such as 408
		}
		if errors.Is(err, io.EOF) {
			r.route.report(err)
			return nil
		}
		reply, err := r.finalReply(request)
		if err != nil {
			r.refuse(r.route.report(err))
			return err
		}
		if reply.StatusCode == http.StatusSwitchingProtocols {
			return r.relayOtherProtocol(reply)
		}
		if err := r.sendReply(reply); err != nil || reply.Close {
			return err
		}
		r.answered <- connectionKept
	}
}

// finalReply passes on the interim replies that come before it.
func (r *http1Relay) finalReply(request *http.Request) (*http.Response, error) {
	for {
		r.server.limit.N = longestHead
		reply, err := http.ReadResponse(r.server.in, request)
		r.server.limit.N = math.MaxInt64
		if err != nil {
			return nil, err
		}
		if reply.StatusCode >= http.StatusOK || reply.StatusCode == http.StatusSwitchingProtocols {
			return reply, r.mask.maskBody(reply)
		}
		if err := r.sendReplyHead(reply); err != nil {
			return nil, err
		}
	}
}

func (r *http1Relay) sendReplyHead(reply *http.Response) error {
	r.mask.applyToHeader(reply.Header)
	start := r.mask.apply([]byte(reply.Proto + " " + reply.Status))
	return r.box.writeHead(string(start), reply.Header)
}

func (r *http1Relay) sendReply(reply *http.Response) error {
	chunked := len(reply.TransferEncoding) > 0
	if hasBody(reply) && reply.ContentLength < 0 && !chunked && !reply.Close {
		// Unpacking has lost the length, so the end must show in another way.
		chunked = reply.ProtoAtLeast(1, 1) && reply.Request.ProtoAtLeast(1, 1)
		reply.Close = !chunked
	}
	if chunked {
		announceChunks(reply.Header, reply.Trailer)
	}
	if reply.Close && reply.ProtoAtLeast(1, 1) {
		reply.Header.Set("Connection", "close") // which parsing took out
	}
	if err := r.sendReplyHead(reply); err != nil || !hasBody(reply) {
		return err
	}
	if err := r.box.writeBody(reply.Body, chunked); err != nil || !chunked {
		return err
	}
	r.mask.applyToHeader(reply.Trailer)
	return r.box.writeHead(lastChunk, reply.Trailer)
}

func (r *http1Relay) relayOtherProtocol(reply *http.Response) error {
	masked := r.mask.stream
	if strings.EqualFold(reply.Header.Get("Upgrade"), "websocket") {
		masked = r.mask.messages
	}
	if err := r.sendReplyHead(reply); err != nil {
		return err
	}
	r.answered <- protocolSwitched
	return r.box.writeBody(masked(r.server.in), false)
}

// announceChunks puts back the headers that parsing took out.
func announceChunks(header, trailer http.Header) {
	header.Set("Transfer-Encoding", "chunked")
	if len(trailer) > 0 {
		header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(trailer)), ", "))
	}
}

const (
	longestHead = 1 << 20
	// lastChunk is the line that ends a body, and stands before its trailers.
	lastChunk = "0"
)

// A peer is one end of an http1Relay.
type peer struct {
	conn  *tls.Conn
	limit *io.LimitedReader // on in, while a head is read
	in    *bufio.Reader
	out   *bufio.Writer
}

func newPeer(conn *tls.Conn) *peer {
	const tlsRecord = 16 << 10
	limit := &io.LimitedReader{R: conn, N: math.MaxInt64}
	return &peer{conn, limit, bufio.NewReaderSize(limit, tlsRecord), bufio.NewWriterSize(conn, tlsRecord)}
}

func (p *peer) writeHead(start string, header http.Header) error {
	// The buffer keeps any error for Flush.
	_, _ = p.out.WriteString(start + "\r\n")
	_ = header.Write(p.out)
	_, _ = p.out.WriteString("\r\n")
	return p.out.Flush()
}

// writeBody sends each piece as it arrives.
func (p *peer) writeBody(body io.Reader, chunked bool) error {
	var out io.Writer = p.out
	if chunked {
		out = httputil.NewChunkedWriter(out)
	}
	buffer := buffers.Pool.Get()
	defer buffers.Pool.Put(buffer)
	for {
		size, readErr := body.Read(buffer)
		if _, err := out.Write(buffer[:size]); err != nil {
			return err
		}
		if err := p.out.Flush(); err != nil {
			return err
		}
		if readErr == io.EOF {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// closeWrite says that nothing more will be sent, in TLS and in TCP.
func (p *peer) closeWrite() {
	_ = p.conn.CloseWrite()
	if half, canHalfClose := p.conn.NetConn().(interface{ CloseWrite() error }); canHalfClose {
		_ = half.CloseWrite()
	}
}

// cut closes without TLS's close_notify alert, so that a broken stream does not look complete.
func (p *peer) cut() { _ = p.conn.NetConn().Close() }
