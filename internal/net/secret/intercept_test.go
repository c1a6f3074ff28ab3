package secret

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// These tests hold one conversation with a server directly and one through an
// Interceptor, and want the same transcript of both.

const (
	testHost  = "api.test"
	testValue = "sk-real-0123456789"
)

var testAuthority Authority

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "secret")
	if err == nil {
		testAuthority, err = NewAuthority()
	}
	store := filepath.Join(dir, "ca.crt")
	if err == nil {
		err = os.WriteFile(store, []byte(testAuthority.PEM()), 0o600)
	}
	if err == nil {
		err = os.Setenv("SSL_CERT_FILE", store)
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	_ = os.RemoveAll(dir)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go serve(conn)
	}
}

func serverConfig(t *testing.T) *tls.Config {
	certificate, err := testAuthority.issue(testHost)
	check(t, err)
	return &tls.Config{Certificates: []tls.Certificate{*certificate}}
}

// compare holds a conversation both ways, and returns the transcript.
func compare(t *testing.T, server net.Listener, protocol string, converse func(*tls.Conn) string) string {
	secret, err := New("KEY", testValue)
	check(t, err)
	interceptor := NewInterceptor(testAuthority, []Secret{secret})
	route := Route{
		Host: testHost, Secrets: []Secret{secret}, Misdirected: func(string) {}, Failed: func(string) {},
		Dial: func(context.Context) (net.Conn, error) { return net.Dial("tcp", server.Addr().String()) },
	}
	front := listen(t)
	go acceptAll(front, func(conn net.Conn) { interceptor.Serve(conn, route) })
	var transcripts []string
	for _, listener := range []net.Listener{server, front} {
		conn, err := tls.Dial("tcp", listener.Addr().String(), &tls.Config{ServerName: testHost, NextProtos: []string{protocol}})
		check(t, err)
		check(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		transcripts = append(transcripts, converse(conn))
		_ = conn.Close()
	}
	if transcripts[0] != transcripts[1] || strings.Contains(transcripts[0], "timeout") {
		t.Fatalf("directly:\n%s\nintercepted:\n%s", transcripts[0], transcripts[1])
	}
	return transcripts[0]
}

// A step of a conversation is text to send, "<" and text to wait for, or one of these.
const (
	halfClose = "(half-close)"
	awaitEnd  = "(await the end)"
)

// play follows steps, and returns all that it read.
func play(conn *tls.Conn, steps []string) string {
	var heard []byte
	in := bufio.NewReader(conn)
	for _, step := range steps {
		switch {
		case step == halfClose:
			_ = conn.CloseWrite()
		case step == awaitEnd:
			rest, err := io.ReadAll(in)
			heard = fmt.Appendf(heard, "%s(end: %v)", rest, err)
		case step[0] == '<':
			for start := len(heard); !bytes.HasSuffix(heard[start:], []byte(step[1:])); {
				b, err := in.ReadByte()
				if err != nil {
					return fmt.Sprintf("%s(%v)", heard, err)
				}
				heard = append(heard, b)
			}
		default:
			_, _ = io.WriteString(conn, step)
		}
	}
	return string(heard)
}

func TestHTTP1IsTheSameIntercepted(t *testing.T) {
	const (
		get     = "GET /a%2Fb?x=1;y HTTP/1.1\r\nHost: api.test\r\n\r\n"
		post    = "POST / HTTP/1.1\r\nHost: api.test\r\n"
		head    = "<\r\n\r\n"
		ok      = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
		chunked = "Transfer-Encoding: chunked\r\n\r\n"
	)
	for name, c := range map[string]struct{ client, server []string }{
		"half-closed request":  {[]string{get, halfClose, awaitEnd}, []string{awaitEnd, ok}},
		"no reply":             {[]string{get, awaitEnd}, []string{head}},
		"no reply when reused": {[]string{get, "<ok", get, awaitEnd}, []string{head, ok, head}},
		"pipelined":            {[]string{get + get, halfClose, awaitEnd}, []string{head, ok, head, ok, awaitEnd}},
		"idle connection ends": {[]string{get, awaitEnd}, []string{head, ok}},
		"headers": {
			[]string{post + "Accept-Encoding: identity\r\nConnection: X-Hop\r\nForwarded: for=a\r\nX-Forwarded-For: b\r\nX-Hop: 1\r\n\r\n", awaitEnd},
			[]string{head, "HTTP/1.1 299 Own Words\r\nConnection: close\r\nContent-Length: 0\r\nKeep-Alive: max=1\r\n\r\n"},
		},
		"HEAD": {
			[]string{"HEAD / HTTP/1.1\r\nHost: api.test\r\n\r\n", head, get, awaitEnd},
			[]string{head, "HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 9\r\n\r\n", head, ok},
		},
		"not modified": {[]string{get, head, get, awaitEnd}, []string{head, "HTTP/1.1 304 Not Modified\r\n" + chunked, head, ok}},
		"interim replies": {
			[]string{post + "Content-Length: 4\r\nExpect: 100-continue\r\n\r\n", "<Continue\r\n\r\n", "body", awaitEnd},
			[]string{head, "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n", "<body", ok},
		},
		"refused before the body": {
			[]string{post + "Content-Length: 4\r\nExpect: 100-continue\r\n\r\n", awaitEnd},
			[]string{head, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"},
		},
		"streams both ways, with trailers": {
			[]string{post + "Trailer: X-Sum\r\n" + chunked, head, "2\r\na.\r\n", "<b.\r\n", "0\r\nX-Sum: 1\r\n\r\n", awaitEnd},
			[]string{head, "HTTP/1.1 200 OK\r\n" + chunked, "<a.\r\n", "2\r\nb.\r\n", head, "0\r\nX-Unannounced: 2\r\n\r\n"},
		},
		"reply cut short":         {[]string{get, awaitEnd}, []string{head, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf."}},
		"chunked reply cut short": {[]string{get, awaitEnd}, []string{head, "HTTP/1.1 200 OK\r\n" + chunked + "2\r\na.\r\n"}},
		"request cut short":       {[]string{post + chunked + "2\r\na.\r\n", halfClose, awaitEnd}, []string{awaitEnd, ok}},
		"HTTP/1.0":                {[]string{"GET / HTTP/1.0\r\nHost: api.test\r\n\r\n", awaitEnd}, []string{head, "HTTP/1.0 200 OK\r\n\r\nto the end."}},
		"upgrade": {
			[]string{post + "Connection: Upgrade\r\nUpgrade: tcp\r\n\r\n", "<hello.", "input", halfClose, awaitEnd},
			[]string{head, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\nhello.", awaitEnd, "last words."},
		},
		"upgrade declined": {[]string{post + "Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n", "<ok", get, awaitEnd}, []string{head, ok, head, ok}},
	} {
		t.Run(name, func(t *testing.T) {
			server := tls.NewListener(listen(t), serverConfig(t))
			heard := make(chan string, 4)
			go acceptAll(server, func(conn net.Conn) {
				defer conn.Close()
				heard <- play(conn.(*tls.Conn), c.server)
			})
			compare(t, server, "http/1.1", func(conn *tls.Conn) string {
				transcript := play(conn, c.client)
				return fmt.Sprintf("the client heard %q\nthe server heard %q", transcript, <-heard)
			})
		})
	}
}

func TestPackedReplyKeepsTheConnection(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, "plain")
	check(t, packer.Close())
	server := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(packed.Bytes())
	})
	transcript := compare(t, server, "http/1.1", func(conn *tls.Conn) (bodies string) {
		in := bufio.NewReader(conn)
		for range 2 {
			_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: api.test\r\nAccept-Encoding: br, gzip\r\n\r\n")
			reply, err := http.ReadResponse(in, nil)
			check(t, err)
			var body io.Reader = reply.Body
			if reply.Header.Get("Content-Encoding") == "gzip" {
				body = unpacked(body)
			}
			text, err := io.ReadAll(body)
			check(t, err)
			bodies += string(text)
		}
		return bodies
	})
	if transcript != "plainplain" {
		t.Fatalf("got %q", transcript)
	}
}

type connKey struct{}

func serveHTTP(t *testing.T, handler http.HandlerFunc) net.Listener {
	listener := listen(t)
	server := &http.Server{
		TLSConfig: serverConfig(t), ErrorLog: log.New(io.Discard, "", 0), Handler: handler,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	t.Cleanup(func() { _ = server.Close() })
	return listener
}

// A frameClient speaks HTTP/2 frame by frame, since libraries hide which frame ends a stream.
type frameClient struct {
	*http2.Framer
	stream uint32
}

func newFrameClient(conn *tls.Conn) *frameClient {
	_, _ = io.WriteString(conn, http2.ClientPreface)
	c := &frameClient{Framer: http2.NewFramer(conn, conn), stream: 1}
	c.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = c.WriteSettings()
	return c
}

func (c *frameClient) sendFields(ends bool, fields ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for pair := range slices.Chunk(fields, 2) {
		_ = encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: true})
	}
	_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: c.stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: ends})
}

func (c *frameClient) request(method string, ends bool, fields ...string) {
	c.stream += 2
	c.sendFields(ends, append([]string{":method", method, ":scheme", "https", ":authority", testHost, ":path", "/"}, fields...)...)
}

// listen describes the reply up to its end, or until the description ends in text.
func (c *frameClient) listen(text string) (heard string) {
	for text == "" || !strings.HasSuffix(heard, text) {
		frame, err := c.ReadFrame()
		if os.IsTimeout(err) {
			return heard + "(timeout)"
		} else if err != nil {
			return heard + "(connection lost)"
		}
		if frame.Header().StreamID != c.stream {
			continue
		}
		switch frame := frame.(type) {
		case *http2.RSTStreamFrame:
			return heard + "(reset)"
		case *http2.DataFrame:
			heard += string(frame.Data())
			if frame.StreamEnded() {
				return heard + "(data ends)"
			}
		case *http2.MetaHeadersFrame:
			for _, field := range frame.Fields {
				heard += "[" + field.Name + "=" + field.Value + "]"
			}
			if frame.StreamEnded() {
				return heard + "(headers end)"
			}
		}
	}
	return heard
}

func TestHTTP2IsTheSameIntercepted(t *testing.T) {
	flush := func(w http.ResponseWriter, text string) {
		_, _ = io.WriteString(w, text)
		w.(http.Flusher).Flush()
	}
	get := func(c *frameClient) string {
		c.request("GET", true)
		return c.listen("")
	}
	// The message ends as the secret starts, which must not hold it up.
	const message = "\x00\x00\x00\x00\x04asks"
	for name, c := range map[string]struct {
		server http.HandlerFunc
		client func(*frameClient) string
		want   string
	}{
		"trailers only": {
			func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Grpc-Status", "5") },
			func(c *frameClient) (heard string) {
				for range 200 {
					heard += get(c)
				}
				return heard
			},
			strings.Repeat("[:status=200][grpc-status=5](headers end)", 200),
		},
		"messages both ways, with trailers": {
			func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/grpc")
				flush(w, message)
				body, _ := io.ReadAll(r.Body)
				w.Header().Set(http.TrailerPrefix+"Grpc-Message", string(body)+r.Trailer.Get("X-Sum"))
			},
			func(c *frameClient) string {
				c.request("POST", false, "te", "trailers", "trailer", "x-sum")
				heard := c.listen(message)
				_ = c.WriteData(c.stream, false, []byte("answer"))
				c.sendFields(true, "x-sum", "7")
				return heard + c.listen("")
			},
			"[grpc-message=answer7](headers end)",
		},
		"headers before any body": {
			func(w http.ResponseWriter, r *http.Request) {
				flush(w, "")
				_, _ = io.Copy(io.Discard, r.Body)
			},
			func(c *frameClient) string {
				c.request("POST", false)
				heard := c.listen("[:status=200]")
				_ = c.WriteData(c.stream, true, nil)
				return heard + c.listen("")
			},
			"(data ends)",
		},
		"request headers": {
			func(w http.ResponseWriter, r *http.Request) {
				dump, _ := httputil.DumpRequest(r, false)
				flush(w, string(dump))
			},
			func(c *frameClient) string {
				c.request("GET", true, "x-forwarded-for", "a", "forwarded", "b", "te", "trailers")
				return c.listen("")
			},
			"X-Forwarded-For: a\r\n\r\n(data ends)",
		},
		"interim reply": {
			func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusEarlyHints) },
			get, "[:status=103][:status=200](headers end)",
		},
		"HEAD": {
			func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
			func(c *frameClient) string {
				c.request("HEAD", true)
				return c.listen("")
			},
			"[content-length=9](headers end)",
		},
		"reset at once": {
			func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			func(c *frameClient) string { return get(c) + get(c) },
			"(reset)(reset)",
		},
		"reset in the body": {
			func(w http.ResponseWriter, _ *http.Request) {
				flush(w, "half.")
				panic(http.ErrAbortHandler)
			},
			func(c *frameClient) string { return get(c) + get(c) },
			"half.(reset)",
		},
		"connection lost in the body": {
			func(w http.ResponseWriter, r *http.Request) {
				flush(w, "half.")
				_, _ = r.Body.Read(make([]byte, 1))
				_ = r.Context().Value(connKey{}).(net.Conn).Close()
			},
			func(c *frameClient) string {
				c.request("POST", false)
				heard := c.listen("half.")
				_ = c.WriteData(c.stream, false, []byte("."))
				return heard + c.listen("")
			},
			"half.(connection lost)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
				for _, madeUp := range []string{"Date", "Content-Length", "Content-Type"} {
					w.Header()[madeUp] = nil
				}
				c.server(w, r)
			})
			transcript := compare(t, server, "h2", func(conn *tls.Conn) string { return c.client(newFrameClient(conn)) })
			if !strings.HasSuffix(transcript, c.want) {
				t.Fatalf("both ways gave %q, which does not end in %q", transcript, c.want)
			}
		})
	}
}
