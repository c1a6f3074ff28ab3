package gateway

import (
	"net/netip"
	"os"
	"slices"
	"strings"

	dns "golang.org/x/net/dns/dnsmessage"

	"paddock/internal/net/policy"
)

// isLocalhost is true for the names that mean loopback whatever a name server says (RFC 6761).
func isLocalhost(name string) bool { return strings.HasSuffix("."+name, ".localhost") }

// listedAddresses looks a name up in the host's own file.
func listedAddresses(name string) []netip.Addr {
	hosts, _ := os.ReadFile("/etc/hosts")
	return addressesIn(string(hosts), name)
}

// addressesIn looks a name up in the text of a hosts file.
func addressesIn(hosts, name string) (addrs []netip.Addr) {
	for line := range strings.Lines(strings.ToLower(hosts)) {
		if line, _, _ = strings.Cut(line, "#"); name == "" || !strings.Contains(line, name) {
			continue
		}
		fields := strings.Fields(line)
		if len(fields) < 2 || !slices.ContainsFunc(fields[1:], func(field string) bool { return policy.NormalName(field) == name }) {
			continue
		}
		if addr, err := netip.ParseAddr(fields[0]); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// fullNames lists the names, with search domains, that the host tries before a short name itself.
func fullNames(short string) (names []string) {
	for _, candidate := range hostResolvConf().candidates(short + ".") {
		if policy.NormalName(candidate) == short {
			break
		}
		names = append(names, policy.NormalName(candidate))
	}
	return names
}

// answerUnlisted answers for a name that is not on the allow-list, if the host
// has it in /etc/hosts or a search domain turns it into one that is. No other name leaves the
// machine, and the list still decides on each connection.
func (g *Gateway) answerUnlisted(question dns.Question, name string) (reply dns.Message, answered bool) {
	if addrs := listedAddresses(name); len(addrs) > 0 {
		err := g.check(policy.Destination{Addr: addrs[0]})
		if err != nil && g.explains(policy.Destination{Name: name}) {
			return dns.Message{}, false
		}
		if err != nil && question.Type == dns.TypeA {
			g.record(policy.Destination{Name: name}, "dns", err) // so that the user learns which name to allow
		}
		return addressAnswer(question, addrs...), true
	}
	for _, full := range fullNames(name) {
		t := policy.Destination{Name: full}
		if !policy.ValidName(full) || g.check(t) != nil {
			continue
		}
		if reply := g.answerSynthetic(question, full, g.policy.Proxy.Takes(t)); reply.RCode != dns.RCodeNameError {
			return reply, true
		}
	}
	return dns.Message{}, false
}
