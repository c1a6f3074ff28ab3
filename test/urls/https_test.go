package urls_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paddock/test/harness"
)

const (
	domain     = "dev." + zone
	toLoopback = `{"zone":"example.test","value":"127.0.0.1"}`
)

func providing(token string) []string {
	return []string{"external-url", "dns-provider", "add", "cloudflare", "--name", "cf", "--argument", `{"credential":"` + token + `"}`}
}

func secureWorld(t *testing.T, validity time.Duration) (*world, *standIns) {
	t.Parallel()
	s := startStandIns(t, validity)
	w := start(t, s.env...)
	w.roots = s.roots
	w.dim(providing(credential)...)
	s.orders <- struct{}{}
	return w, s
}

func (w *world) serial(url string) string {
	w.t.Helper()
	response, _ := w.expect(url, http.StatusNotFound, "")
	certificate := response.TLS.PeerCertificates[0]
	same(w.t, fmt.Sprint(certificate.DNSNames), "[*."+domain+"]")
	return certificate.SerialNumber.String()
}

func TestHTTPS(t *testing.T) {
	w, s := secureWorld(t, 90*24*time.Hour)
	w.workspace("web")
	static := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "static over ", r.Header.Get("X-Forwarded-Proto"))
	}))
	defer static.Close()
	argument := s.https(toLoopback) + fmt.Sprintf(`,"staticRoutes":[{"subdomain":"web--0","upstream":%q}]`, static.URL)
	w.dim(adding("caddy", "public", domain, argument)...)
	const wildcard = "*." + domain + " A 127.0.0.1 false"
	same(t, s.zone(), wildcard) // and the challenge is gone

	url := w.request("web")
	same(t, url, "https://web--1."+domain+":"+parse(t, url).Port()+"/")
	response, _ := w.expect(url, http.StatusOK, "web")
	same(t, response.Proto, "HTTP/2.0")
	same(t, w.seen(url+"request").Get("X-Forwarded-Proto"), "https")
	w.talk(url, "web")
	w.expect(strings.Replace(url, "--1", "--0", 1), http.StatusOK, "static over https")
	w.says(2, "bound to another target", requesting("web", "--subdomain", "web--0")...)
	w.says(0, "its certificate is valid until", "external-url", "ingress", "verify", "public")

	// Each of these leaves the ingress as it was.
	said := w.says(2, "Invalid access token", providing(credential+"-expired")...) +
		w.says(2, "used by ingress public", "external-url", "dns-provider", "remove", "cf") +
		w.says(2, "find the DNS zone other.test", adding("caddy", "public", "other.test", s.https(`{"zone":"other.test","value":"127.0.0.2"}`))...) +
		w.says(2, "revoke that URL first", adding("caddy", "public", domain, strings.Replace(argument, "web--0", "web--1", 1))...) +
		w.says(1, "get a certificate", adding("caddy", "public", "new."+zone, strings.Replace(argument, "/dir", "/missing", 1))...)
	same(t, s.zone(), wildcard)
	w.expect(url, http.StatusOK, "web")

	// A restart uses the stored certificate, as Pebble issues no other, and mends the record.
	health := strings.Replace(url, "web--1", "health", 1)
	serial := w.serial(health)
	s.setZone(record{"x", "A", "*." + domain, "127.0.0.9", false})
	w.says(1, "is A 127.0.0.9, not A 127.0.0.1", "external-url", "ingress", "verify", "public")
	w.dim("controller", "restart")
	same(t, w.serial(health), serial)
	same(t, harness.Eventually(func() bool { return s.zone() == wildcard }), true)

	said += w.dim(providing(credential+"-second")...) + w.says(0, "cloudflare", "external-url", "dns-provider", "list", "--json") +
		w.says(0, "public", "external-url", "dns-provider", "list") + w.says(0, "dnsProvider", "external-url", "ingress", "list", "--json") +
		w.in("web", "dim external-url discover --json; env")
	same(t, strings.Contains(said, credential), false)
	w.expectPrivateSecrets()

	// The controller that this starts is setting the record while it is told to delete it.
	w.dim("controller", "stop")
	s.setZone()
	w.says(0, "is gone", "external-url", "ingress", "remove", "public", "--cleanup-dns")
	same(t, s.zone(), "")
	w.dim("external-url", "dns-provider", "remove", "cf")
}

// expectPrivateSecrets finds the credential in one file, and that and the keys closed to others.
func (w *world) expectPrivateSecrets() {
	config, root := filepath.Join(w.home, ".config/dim/external-urls.json"), filepath.Join(w.home, ".local/state/dim")
	for _, top := range []string{config, filepath.Join(root, "plugins"), filepath.Join(root, "controller.log"), filepath.Join(root, "controller.log.old")} {
		check(w.t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
			if err != nil || info.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			if holds := strings.Contains(string(content), credential); holds != (path == config) || info.Mode().Perm() != 0o600 {
				w.t.Errorf("%s has the mode %s; holds the credential: %t", path, info.Mode(), holds)
			}
			return err
		}))
	}
}

func TestRenewal(t *testing.T) {
	// So short a life is due for renewal from the start.
	w, s := secureWorld(t, 30*time.Minute)
	w.dim(adding("caddy", "public", domain, s.https(toLoopback)+`,"acmeEmail":"ops@example.test"`)...)
	w.dim("admin", "grant", "issue", "acme", "web")
	health := strings.Replace(w.request("web"), "web--0", "health", 1)
	first := w.serial(health)
	s.orders <- struct{}{}
	if !harness.Eventually(func() bool { return w.serial(health) != first }) {
		t.Fatal("the certificate was not renewed")
	}
}

func TestWildcardRecord(t *testing.T) {
	w, s := secureWorld(t, 90*24*time.Hour)
	const name = "*." + domain
	s.setZone(record{"x", "A", name, "127.0.0.8", false}, record{"y", "A", name, "127.0.0.9", false})
	w.says(2, "has 2 DNS records", adding("caddy", "public", domain, s.https(toLoopback))...)

	s.setZone(record{"x", "A", name, "127.0.0.8", false})
	w.says(0, "was A 127.0.0.8, and is now AAAA ::1", adding("caddy", "public", domain, s.https(`{"zone":"example.test","value":"::1"}`))...)
	alias := s.https(`{"zone":"example.test","value":"Edge.example.test.","proxied":true}`)
	w.dim(adding("caddy", "public", domain, alias)...)
	same(t, s.zone(), name+" CNAME edge.example.test true")

	w.says(2, "their dnsArgument must be the same", adding("caddy", "twin", domain, s.https(toLoopback))...)
	w.dim(adding("caddy", "twin", domain, alias)...)
	w.says(0, "ingress public uses it too", "external-url", "ingress", "remove", "twin", "--cleanup-dns")
	s.setZone(record{"x", "A", name, "127.0.0.9", false})
	w.says(0, "someone else has changed it", "external-url", "ingress", "remove", "public", "--cleanup-dns")
	same(t, s.zone(), name+" A 127.0.0.9 false")
}
