package authority

import (
	"bytes"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// withUses has OpenSSL write a certificate in its trusted form.
func withUses(t *testing.T, certificate Certificate, options string) []byte {
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") == "" {
		t.Skip("needs openssl")
	}
	openssl := exec.Command("openssl", strings.Fields("x509 -trustout "+options)...)
	openssl.Stdin = bytes.NewReader(PEM(certificate))
	text, err := openssl.Output()
	check(t, err)
	return text
}

func TestTrustedForm(t *testing.T) {
	certificate, _ := newCertificate(t, "company")
	for options, trusted := range map[string]bool{
		"":                              true,
		"-setalias company":             true,
		"-addtrust serverAuth":          true,
		"-addtrust anyExtendedKeyUsage": true,
		"-addreject emailProtection":    true,
		"-addtrust emailProtection":     false,
		"-addreject serverAuth":         false,
		"-addtrust serverAuth -addreject anyExtendedKeyUsage -setalias company": false,
	} {
		var want []byte
		if trusted {
			want = PEM(certificate)
		}
		if got := PEM(Parse(withUses(t, certificate, options))...); !bytes.Equal(got, want) {
			t.Errorf("with %q, got %q", options, got)
		}
	}
	damaged := pem.Block{Type: "TRUSTED CERTIFICATE", Bytes: slices.Concat(certificate, []byte{0x30, 0x0c, 0xa0})}
	if len(Parse(pem.EncodeToMemory(&damaged))) > 0 {
		t.Error("a certificate with damaged uses is trusted")
	}
}

func TestARejectionOutweighsAnotherFile(t *testing.T) {
	good, _ := newCertificate(t, "good")
	bad, _ := newCertificate(t, "bad")
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "a.pem"), PEM(bad), 0o600))
	both := slices.Concat(withUses(t, good, "-addtrust serverAuth"), withUses(t, bad, "-addreject serverAuth"))
	check(t, os.WriteFile(filepath.Join(dir, "b.pem"), both, 0o600))
	t.Setenv("SSL_CERT_DIR", dir)
	taken := PEM(OfHost(func(string) {}).All()...)
	if !bytes.Contains(taken, PEM(good)) || bytes.Contains(taken, PEM(bad)) {
		t.Error("want the trusted authority, and not the rejected one")
	}
}
