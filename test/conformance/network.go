package conformance

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"paddock/internal/driver"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
)

// serveOnHost answers "host" on a port of this machine's loopback.
func (s subject) serveOnHost() uint16 {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "host") }))
	s.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

// get prints the answer from a port of the box's loopback, or else "refused".
func get(port uint16) driver.Command {
	return script(fmt.Sprintf("command -v busybox >/dev/null && { busybox wget -Y off -qO- http://127.0.0.1:%d/ || echo refused; }", port))
}

// loopback checks that even open egress does not lead to the host's own servers.
func loopback(s subject) {
	s.spec.Network = policy.New(policy.Open)
	s.expect(s.boot(), get(s.serveOnHost()), 0, "refused\n")
}

func hostPorts(s subject) {
	granted, other := s.serveOnHost(), s.serveOnHost()
	s.spec.Network.HostPorts = []uint16{granted}
	box := s.bootUnlessRefused("host_ports")
	if box == nil {
		return
	}
	s.expect(box, get(granted), 0, "host\n")
	s.expect(box, get(other), 0, "refused\n")
}

func ports(s subject) {
	forward, err := gateway.Listen(policy.Port{Box: 8000})
	s.must(err)
	defer forward.Listener.Close()
	s.spec.Ports = []gateway.Forward{forward}
	box := s.bootUnlessRefused("`ports`")
	if box == nil {
		return
	}
	s.expect(box, script("echo box >/tmp/page; busybox httpd -p 127.0.0.1:8000 -h /tmp"), 0, "")

	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
	answer, err := client.Get(fmt.Sprintf("http://127.0.0.1:%d/page", forward.Host))
	s.must(err)
	defer answer.Body.Close()
	if page, err := io.ReadAll(answer.Body); string(page) != "box\n" {
		s.Fatalf("the port gave %q: %v", page, err)
	}
}

// egressList checks that the box's gateway has the spec's rules, and takes more.
// The scripts test what the gateway does with them, in a network of their own.
func egressList(s subject) {
	patterns, err := policy.ParsePatterns([]string{"first.invalid", "second.invalid"})
	s.must(err)
	s.spec.Network = policy.New(policy.Allow)
	s.spec.Network.Patterns = patterns[:1:1]
	box := s.bootUnlessRefused("egress`? list")
	if box == nil {
		return
	}
	connected, can := box.(driver.Connected)
	if !can {
		s.Fatal("a box with an egress list has no gateway")
	}
	expectRules := func(want []policy.Pattern) {
		report, err := connected.Report()
		if err != nil || report.Rules.Mode != policy.Allow || !slices.Equal(report.Rules.Patterns, want) {
			s.Fatalf("the rules are %v (%v), want to allow %v", report.Rules, err, want)
		}
	}
	expectRules(patterns[:1])
	s.must(connected.Allow(patterns[1]))
	expectRules(patterns)
}

// egressTraffic sends two connections through the gateway of a box with an empty
// allow-list. No pattern may lead to this machine, so an alias grants the first.
func egressTraffic(s subject) {
	granted, other := s.serveOnHost(), s.serveOnHost()
	alias := policy.Alias{Name: "granted.invalid", Port: granted, Address: fmt.Sprint("127.0.0.1:", granted)}
	s.spec.Network = policy.Policy{Mode: policy.Allow, Aliases: []policy.Alias{alias}}
	box := s.bootUnlessRefused("host_ports|egress`? list")
	if box == nil {
		return
	}
	fetch := func(port uint16) driver.Command {
		return script(fmt.Sprintf("busybox wget -qO- http://%s:%d/ || echo refused", policy.AliasAddress(), port))
	}
	s.expect(box, fetch(granted), 0, "host\n")
	s.expect(box, fetch(other), 0, "refused\n")

	report, err := box.(driver.Connected).Report()
	s.must(err)
	for _, want := range []gateway.Entry{
		{Port: granted, Verdict: gateway.Allowed},
		{Port: other, Verdict: gateway.Denied, Reason: "not on the allow-list"},
	} {
		isWanted := func(e gateway.Entry) bool {
			return e.Port == want.Port && e.Verdict == want.Verdict && e.Reason == want.Reason
		}
		if !slices.ContainsFunc(report.Ledger, isWanted) {
			s.Errorf("the ledger %+v lacks %+v", report.Ledger, want)
		}
	}
}
