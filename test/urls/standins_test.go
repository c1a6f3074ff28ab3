package urls_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"

	"paddock/test/testnet"
)

const (
	zone       = "example.test"
	credential = "token-that-is-never-printed"
)

type record struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Name    string `json:"name"`
	Content string `json:"content"`
	Proxied bool   `json:"proxied"`
}

// standIns are Cloudflare's API, the name server of its one zone, and Pebble,
// all on loopback.
type standIns struct {
	env                 []string
	resolver, directory string
	roots               *x509.CertPool
	// orders holds a token for each certificate that Pebble may issue.
	orders chan struct{}

	mu      sync.Mutex
	records []record
	made    int
}

func startStandIns(t *testing.T, validity time.Duration) *standIns {
	s := &standIns{roots: x509.NewCertPool(), orders: make(chan struct{}, 10)}
	api := httptest.NewServer(s.api())
	t.Cleanup(api.Close)
	s.startNames(t)

	for name, value := range map[string]string{"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"} {
		check(t, os.Setenv(name, value))
	}
	quiet, store := log.New(io.Discard, "", 0), db.NewMemoryStore()
	authority := ca.New(quiet, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {ValidityPeriod: uint64(validity.Seconds())}})
	front := wfe.New(quiet, store, va.New(quiet, 0, 0, false, s.resolver, store), authority, []string{"pebble.test"}, false, false, 0, 0)
	handler := front.Handler()
	pebble := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/order-plz" {
			select {
			case <-s.orders:
			case <-t.Context().Done():
				return
			}
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(pebble.Close)
	s.directory = pebble.URL + wfe.DirectoryPath

	root, trusted := authority.GetRootCert(0), filepath.Join(t.TempDir(), "trusted.pem")
	s.roots.AddCert(root.Cert)
	check(t, os.WriteFile(trusted, append(root.PEM(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pebble.Certificate().Raw})...), 0o644))
	s.env = []string{"DIM_CLOUDFLARE_API_BASE=" + api.URL + "/v4", "SSL_CERT_FILE=" + trusted}
	t.Cleanup(func() { expectNoDefaults(t) })
	return s
}

// expectNoDefaults reads what the test network's own resolver was asked. Any
// use of a default service or resolver would begin there.
func expectNoDefaults(t *testing.T) {
	asked, err := os.ReadFile(testnet.Questions())
	check(t, err)
	for _, name := range []string{"letsencrypt", "lencr", "zerossl", "cloudflare", "ocsp", zone} {
		if strings.Contains(string(asked), name) {
			t.Errorf("the system's resolver was asked for:\n%s", asked)
		}
	}
}

// https is the rest of a caddy ingress's argument.
func (s *standIns) https(dnsArgument string) string {
	return fmt.Sprintf(`"dnsProvider":"cf","dnsArgument":%q,"acmeDirectory":%q,"dnsResolvers":[%q]`, dnsArgument, s.directory, s.resolver)
}

// zone lists the records.
func (s *standIns) zone() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	for _, r := range s.records {
		lines = append(lines, fmt.Sprint(r.Name, " ", r.Type, " ", r.Content, " ", r.Proxied))
	}
	return strings.Join(lines, "\n")
}

func (s *standIns) setZone(records ...record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = records
}

func answer[T any](w http.ResponseWriter, result T) {
	text, _ := json.Marshal(result)
	fmt.Fprintf(w, `{"success":true,"errors":[],"result":%s}`, text)
}

func (s *standIns) api() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v4/zones", func(w http.ResponseWriter, r *http.Request) {
		zones := []record{}
		if strings.TrimSuffix(r.FormValue("name"), ".") == zone {
			zones = append(zones, record{ID: "z", Name: zone})
		}
		answer(w, zones)
	})
	mux.HandleFunc("GET /v4/zones/z/dns_records", func(w http.ResponseWriter, r *http.Request) {
		answer(w, slices.DeleteFunc(slices.Clone(s.records), func(have record) bool {
			return have.Name != strings.TrimSuffix(r.FormValue("name"), ".") || !strings.Contains(have.Content, r.FormValue("content.contains"))
		}))
	})
	drop := func(id string) (dropped record) {
		if i := slices.IndexFunc(s.records, func(have record) bool { return have.ID == id }); i >= 0 {
			dropped, s.records = s.records[i], slices.Delete(slices.Clone(s.records), i, i+1)
		}
		return dropped
	}
	put := func(w http.ResponseWriter, r *http.Request) {
		var made record
		_ = json.NewDecoder(r.Body).Decode(&made)
		drop(r.PathValue("id"))
		s.made++
		made.ID, made.Name = fmt.Sprint("r", s.made), strings.TrimSuffix(made.Name, "."+zone)+"."+zone
		s.records = append(s.records, made)
		answer(w, made)
	}
	mux.HandleFunc("POST /v4/zones/z/dns_records", put)
	mux.HandleFunc("PUT /v4/zones/z/dns_records/{id}", put)
	mux.HandleFunc("DELETE /v4/zones/z/dns_records/{id}", func(w http.ResponseWriter, r *http.Request) { answer(w, drop(r.PathValue("id"))) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if given := r.Header.Get("Authorization"); !strings.HasPrefix(given, "Bearer "+credential) || strings.HasSuffix(given, "expired") {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprintf(w, `{"success":false,"errors":[{"code":9109,"message":"Invalid access token %s"}]}`, given)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// startNames serves one port over UDP, for dim, and TCP, for Pebble.
func (s *standIns) startNames(t *testing.T) {
	listener, port := occupy(t, "0")
	s.resolver = "127.0.0.1:" + port
	packets, err := net.ListenPacket("udp", s.resolver)
	check(t, err)
	t.Cleanup(func() { _ = packets.Close() })
	go func() { _ = dns.ActivateAndServe(listener, nil, s) }()
	go func() { _ = dns.ActivateAndServe(nil, packets, s) }()
}

func (s *standIns) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	question, reply := query.Question[0], new(dns.Msg).SetReply(query)
	reply.Authoritative = true
	name := strings.TrimSuffix(question.Name, ".")
	_, parent, _ := strings.Cut(name, ".")
	soa := record{Name: zone, Type: "SOA", Content: "ns.example.test. admin.example.test. 1 60 60 60 60"}
	for _, r := range append([]record{soa}, s.records...) {
		if (r.Name == name || r.Name == "*."+parent) && r.Type == dns.TypeToString[question.Qtype] {
			if rr, err := dns.NewRR(fmt.Sprint(question.Name, " 1 IN ", r.Type, " ", r.Content)); err == nil {
				reply.Answer = append(reply.Answer, rr)
			}
		}
	}
	_ = w.WriteMsg(reply)
}
