package policy

import (
	"net/netip"
	"os"
	"slices"
	"strings"
)

// OffLimits reports whether no box may reach addr, whatever its policy. The
// host's own addresses are off limits too, but only its routes can name them.
func OffLimits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if bytes := addr.As16(); netip.MustParsePrefix("64:ff9b::/96").Contains(addr) {
		addr = netip.AddrFrom4([4]byte(bytes[12:])) // NAT64 would deliver it there
	}
	return !addr.IsGlobalUnicast() || slices.ContainsFunc([]string{
		"0.0.0.0/8", "192.0.0.0/29", "fdda:b5da:b5da::/64",
		// Cloud metadata services that are not link-local.
		"100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128",
	}, func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) })
}

// hostHasIPv6 reports whether the host has an IPv6 address of global scope.
func hostHasIPv6() bool {
	table, _ := os.ReadFile("/proc/net/if_inet6")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[3] == "00" {
			return true
		}
	}
	return false
}

// ResolvConf is a box's /etc/resolv.conf. It never changes, because the
// supervisor applies the host's servers and search domains to each request.
func ResolvConf() string { return "nameserver " + AliasAddress().String() + "\n" }

// AliasAddress is the gateway's own address inside a box. The name of every
// Alias resolves to it, and the box's resolver answers there.
func AliasAddress() netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 0, 1}) }
