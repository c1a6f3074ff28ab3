package secret

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// An Authority signs certificates that one box trusts, and nothing else does.
type Authority struct {
	Certificate []byte `json:"certificate"` // DER
	Key         []byte `json:"key"`         // a P-256 scalar
}

// NewAuthority makes the authority for a box.
func NewAuthority() (Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Authority{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Paddock box authority"},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	var a Authority
	if a.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, key.Public(), key); err != nil {
		return Authority{}, err
	}
	a.Key, err = key.Bytes()
	return a, err
}

// PEM is the public certificate, or empty for the zero Authority.
func (a Authority) PEM() string {
	if len(a.Certificate) == 0 {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.Certificate}))
}

// Answer takes the server's side of a box's TLS connection to host.
func (a Authority) Answer(box net.Conn, host string, protocols ...string) *tls.Conn {
	return tls.Server(box, &tls.Config{
		NextProtos: protocols, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.issue(host) },
	})
}

func (a Authority) issue(host string) (*tls.Certificate, error) {
	issuer, err := x509.ParseCertificate(a.Certificate)
	if err != nil {
		return nil, err
	}
	issuerKey, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), a.Key)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Paddock supervisor"}, DNSNames: []string{host},
		NotBefore: issuer.NotBefore, NotAfter: issuer.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, issuer, key.Public(), issuerKey)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
