//go:build backends

package agents_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// impersonate puts a handler in the place of every HTTPS server, as the script's
// proxy. So the bundled recipes run as they are, with their makers' host names.
func impersonate(ts *testscript.TestScript, handler http.Handler) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "stand-ins"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	ts.Check(err)
	file := ts.Getenv("WORK") + "/stand-ins.pem"
	ts.Check(os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o644))
	ts.Setenv("SSL_CERT_FILE", file)

	certify := func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		server := &x509.Certificate{Subject: pkix.Name{CommonName: hello.ServerName}, NotBefore: from, NotAfter: until, DNSNames: []string{hello.ServerName}}
		signed, err := x509.CreateCertificate(rand.Reader, server, authority, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Setenv("HTTPS_PROXY", "http://"+listener.Addr().String())
	server := &http.Server{Handler: handler, TLSConfig: &tls.Config{GetCertificate: certify}, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.ServeTLS(tunnels{listener}, "", "") }()
	ts.Defer(func() { _ = server.Close() })
}

// tunnels accepts connections to a proxy, and gives them once their CONNECT is answered.
type tunnels struct{ net.Listener }

func (t tunnels) Accept() (net.Conn, error) {
	for {
		conn, err := t.Listener.Accept()
		if err != nil {
			return nil, err
		}
		// The client sends no more until it has the answer, so the buffer holds none of its TLS.
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
			return conn, nil
		}
		_ = conn.Close()
	}
}
