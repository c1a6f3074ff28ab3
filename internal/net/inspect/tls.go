package inspect

import (
	"crypto/tls"
	"io"
	"net"
	"slices"
)

const (
	// HandshakeRecord is the first byte that a TLS client sends.
	HandshakeRecord = 22
	// Some servers skip records of other types before the hello.
	firstRecord, lastRecord = 20, 23
	versionMajor            = 3
)

// A Hello is what a TLS client says in the clear.
type Hello struct {
	ServerName string
	Protocols  []string
}

// MayBeHTTP reports whether the client offers HTTP, or does not say what it speaks.
func (h Hello) MayBeHTTP() bool {
	return len(h.Protocols) == 0 || slices.Contains(h.Protocols, "h2") || slices.Contains(h.Protocols, "http/1.1")
}

// ReadHello parses a ClientHello. It may read beyond it.
func ReadHello(client io.Reader) (Hello, error) {
	var hello *Hello
	err := tls.Server(listenOnly{client: client}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			hello = &Hello{info.ServerName, info.SupportedProtos}
			return nil, io.EOF // we have all that we came for
		},
	}).Handshake()
	if hello == nil {
		return Hello{}, err
	}
	return *hello, nil
}

// listenOnly is as much of a connection as the start of a handshake uses.
type listenOnly struct {
	net.Conn
	client io.Reader
}

func (c listenOnly) Read(into []byte) (int, error) { return c.client.Read(into) }
func (listenOnly) Write([]byte) (int, error)       { return 0, io.ErrClosedPipe }
