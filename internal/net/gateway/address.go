package gateway

import (
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
	"paddock/internal/sys/portable"
)

// Modules are the kernel modules that a box with a network needs.
const Modules = "nf_tables nft_tproxy nft_log nfnetlink_log"

// A family holds what differs between IPv4 and IPv6 inside a box.
type family struct {
	domain       uint8 // also netfilter's number for the family
	box, gateway netip.Addr
}

// The IPv4 addresses come from the block that RFC 7335 keeps for use inside
// one machine, so they hide no real host.
func ipv4() family {
	return family{unix.AF_INET, netip.AddrFrom4([4]byte{192, 0, 0, 2}), policy.AliasAddress()}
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

func resolverAddress() netip.AddrPort { return netip.AddrPortFrom(ipv4().gateway, dnsPort) }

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
	err = unix.SetNonblock(fd, true)
	if err == nil {
		err = prepare(fd)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

// familiesOf lists the kinds of address that the box can use.
func familiesOf(p policy.Policy) []family {
	switch {
	case !p.HasEgress():
		return nil
	case p.IPv6:
		return []family{ipv4(), ipv6()}
	}
	return []family{ipv4()}
}
