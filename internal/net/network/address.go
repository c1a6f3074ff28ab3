package network

import (
	"cmp"
	"net/netip"
	"os"
	"slices"
	"strings"

	"paddock/internal/sys/portable"

	"golang.org/x/sys/unix"
)

// The kernel modules that a box with a network needs, and the one more for a box with bridges.
const (
	Modules      = "nf_tables nft_tproxy nft_log nfnetlink_log"
	BridgeModule = "nft_fib_inet"
)

// A family holds what differs between IPv4 and IPv6 inside a box.
type family struct {
	domain       uint8 // also netfilter's number for the family
	box, gateway netip.Addr
}

// The IPv4 addresses come from the block that RFC 7335 keeps for use inside
// one machine, so they hide no real host.
func ipv4() family {
	return family{unix.AF_INET, netip.AddrFrom4([4]byte{192, 0, 0, 2}), netip.AddrFrom4([4]byte{192, 0, 0, 1})}
}

func ipv6() family {
	return family{unix.AF_INET6, netip.MustParseAddr("fdda:b5da:b5da::2"), netip.MustParseAddr("fdda:b5da:b5da::1")}
}

func familyOf(addr netip.Addr) family {
	if addr.Is4() {
		return ipv4()
	}
	return ipv6()
}

// ResolvConf is a box's /etc/resolv.conf. It never changes, because the
// supervisor applies the host's servers and search domains to each request.
func ResolvConf() string { return "nameserver " + resolverAddress().Addr().String() + "\n" }

func resolverAddress() netip.AddrPort { return netip.AddrPortFrom(ipv4().gateway, dnsPort) }

// offLimits reports whether no box may reach addr, whatever its policy. The
// host's own addresses are off limits too, but only its routes can name them.
func offLimits(addr netip.Addr) bool {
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

func sockaddr(address netip.AddrPort) unix.Sockaddr {
	if address.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

func addrPort(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port))
	}
	return netip.AddrPort{}
}

func (f family) socket(kind, protocol int, prepare func(fd int) error) (*os.File, error) {
	fd, err := portable.Socket(int(f.domain), kind, protocol)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err := cmp.Or(unix.SetNonblock(fd, true), prepare(fd)); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}
