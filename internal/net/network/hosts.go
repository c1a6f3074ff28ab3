package network

import (
	"net/netip"
	"os"
	"slices"
	"strings"

	dns "golang.org/x/net/dns/dnsmessage"
)

// HostsFile is the /etc/hosts of a box with the given name.
func (p Policy) HostsFile(hostname string) string {
	hosts, _ := os.ReadFile("/etc/hosts")
	return p.hostsFile(hostname, string(hosts))
}

// hostsFile takes over the host's names for loopback, which in a box mean the
// box. Its other names are left to the supervisor if there is one to ask,
// because that follows changes and knows a connection by its stand-in address.
func (p Policy) hostsFile(hostname, hosts string) string {
	// Lists that block advertising have megabytes, which every look-up would read.
	const largest = 64 << 10
	var file strings.Builder
	// On a line of its own, or the box's full name would be localhost.
	file.WriteString("127.0.0.1\tlocalhost\n127.0.0.1\t" + hostname + "\n::1\tlocalhost ip6-localhost ip6-loopback\n")
	isTaken := func(name string) bool {
		return slices.Contains([]string{"localhost", "ip6-localhost", "ip6-loopback"}, name) || p.isAlias(hostName(name))
	}
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		addr, err := netip.ParseAddr(fields[0])
		names := slices.DeleteFunc(fields[1:], isTaken)
		if err != nil || len(names) == 0 || (p.hasEgress() && !addr.IsLoopback()) {
			continue
		}
		if file.WriteString(fields[0] + "\t" + strings.Join(names, " ") + "\n"); file.Len() > largest {
			break
		}
	}
	return file.String()
}

// isLocalhost is true for the names that mean loopback without any server's word (RFC 6761).
func isLocalhost(name string) bool { return strings.HasSuffix("."+name, ".localhost") }

// listedAddresses looks a name up in the host's own file.
func listedAddresses(name string) []netip.Addr {
	hosts, _ := os.ReadFile("/etc/hosts")
	return addressesIn(string(hosts), name)
}

// fullNames lists what the host takes a short name for, before it tries that as it is.
func fullNames(short string) (names []string) {
	text, _ := os.ReadFile("/etc/resolv.conf")
	for _, candidate := range parseResolvConf(string(text)).candidates(short + ".") {
		if hostName(candidate) == short {
			break
		}
		names = append(names, hostName(candidate))
	}
	return names
}

// answerUnlisted answers for a name that is not on the allow-list, if the host
// has it in its own file or takes it for one that is. No other name leaves the
// machine, and the list still decides on each connection.
func (g *Gateway) answerUnlisted(question dns.Question, name string) (reply dns.Message, answered bool) {
	if addrs := listedAddresses(name); len(addrs) > 0 {
		if err := g.check(target{addr: addrs[0]}); err != nil && question.Type == dns.TypeA {
			g.record(target{name: name}, "dns", err) // so that the user learns which name to allow
		}
		return addressAnswer(question, addrs...), true
	}
	for _, full := range fullNames(name) {
		t := target{name: full}
		if !validName(full) || g.check(t) != nil {
			continue
		}
		if reply := g.answerWithStandIn(question, full, g.policy.Proxy.takes(t)); reply.RCode != dns.RCodeNameError {
			return reply, true
		}
	}
	return dns.Message{}, false
}
