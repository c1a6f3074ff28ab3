package policy

import (
	"net"
	"net/netip"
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
