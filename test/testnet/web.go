package testnet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// startWeb serves, over HTTP and HTTPS:
//
//	/           "hello from HOST"
//	/bytes/N    N zero bytes
//	/headers    the request's headers
func startWeb() error {
	if err := writeCertificates(); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "hello from", r.Host) })
	mux.HandleFunc("/headers", func(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) })
	zeros := make([]byte, 1<<20)
	mux.HandleFunc("/bytes/{size}", func(w http.ResponseWriter, r *http.Request) {
		left, err := strconv.Atoi(r.PathValue("size"))
		w.Header().Set("Content-Length", strconv.Itoa(left))
		for ; left > 0 && err == nil; left -= len(zeros) {
			_, err = w.Write(zeros[:min(left, len(zeros))])
		}
	})
	plain, plainErr := net.Listen("tcp", ":80")
	secure, secureErr := net.Listen("tcp", ":443")
	if err := errors.Join(plainErr, secureErr); err != nil {
		return err
	}
	go func() { _ = http.Serve(plain, mux) }()
	go ServeTLS(secure, mux)
	return nil
}

// ServeTLS serves HTTP/1.1 and HTTP/2 with a certificate that is good for
// one.test, two.test, their subdomains and listed.test, until the listener is closed.
func ServeTLS(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, TLSConfig: &tls.Config{}, ErrorLog: log.New(io.Discard, "", 0)}
	defer server.Close()
	_ = server.ServeTLS(listener, path("server.pem"), path("server.pem"))
}

func writeCertificates() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	authority := &x509.Certificate{Subject: pkix.Name{CommonName: "test network"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	server := &x509.Certificate{Subject: pkix.Name{CommonName: "remote"}, NotBefore: from, NotAfter: until,
		DNSNames: []string{"one.test", "*.one.test", "two.test", "*.two.test", "listed.test"}}
	authorityDER, authorityErr := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	serverDER, serverErr := x509.CreateCertificate(rand.Reader, server, authority, key.Public(), key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return errors.Join(authorityErr, serverErr, keyErr,
		os.WriteFile(Authority(), encode("CERTIFICATE", authorityDER), 0o644),
		os.WriteFile(path("server.pem"), append(encode("CERTIFICATE", serverDER), encode("PRIVATE KEY", keyDER)...), 0o644))
}
