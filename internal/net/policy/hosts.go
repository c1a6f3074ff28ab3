package policy

import (
	"net/netip"
	"os"
	"slices"
	"strings"
)

// ResolvConf is a box's /etc/resolv.conf. It never changes, because the
// supervisor applies the host's servers and search domains to each request.
func ResolvConf() string { return "nameserver " + AliasAddress().String() + "\n" }

// HostsFile is the /etc/hosts of a box with the given name.
func (p Policy) HostsFile(hostname string, otherNames ...string) string {
	hosts, _ := os.ReadFile("/etc/hosts")
	return p.hostsFile(strings.Join(append([]string{hostname}, otherNames...), " "), string(hosts))
}

// hostsFile takes over the host's names for loopback, which in a box mean the
// box. Its other names are left to the supervisor if there is one to ask,
// because that follows changes and knows a connection by its synthetic address.
func (p Policy) hostsFile(ownNames, hosts string) string {
	// Lists that block advertising have megabytes, which every look-up would read.
	const largest = 64 << 10
	var file strings.Builder
	// On a line of its own, or the box's full name would be localhost.
	file.WriteString("127.0.0.1\tlocalhost\n127.0.0.1\t" + ownNames + "\n::1\tlocalhost ip6-localhost ip6-loopback\n")
	isTaken := func(name string) bool {
		return slices.Contains([]string{"localhost", "ip6-localhost", "ip6-loopback"}, name) || p.IsAlias(NormalName(name))
	}
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		addr, err := netip.ParseAddr(fields[0])
		names := slices.DeleteFunc(fields[1:], isTaken)
		if err != nil || len(names) == 0 || (p.HasEgress() && !addr.IsLoopback()) {
			continue
		}
		file.WriteString(fields[0] + "\t" + strings.Join(names, " ") + "\n")
		if file.Len() > largest {
			break
		}
	}
	return file.String()
}
