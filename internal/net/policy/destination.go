package policy

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Destination is where a box wants to go: a name, an address or both.
type Destination struct {
	Name string
	Addr netip.Addr
	Port uint16 // 0 for a DNS question, which may be for any port
}

// Host is the name, or else the address.
func (d Destination) Host() string {
	if d.Name != "" {
		return d.Name
	}
	return d.Addr.String()
}

// WithPort spells HOST:PORT, or the host alone for port 0.
func WithPort(host string, port uint16) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// NormalName is the form in which names are compared.
func NormalName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// ValidName reports whether a lower-case name is a host's, and cannot be taken
// for an address, as 127.1 or 0x7f000001 would be.
func ValidName(name string) bool {
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > 63 || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= 253 && strings.Trim(last, "0123456789") != "" && !strings.HasPrefix(last, "0x")
}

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
