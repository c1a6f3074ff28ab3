//go:build linux

package gateway

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// maxBridges is far above the 31 networks that Docker's default pools hold.
const maxBridges = 256

// DialBridged is DialLoopback for a container of the box's nested engine. The
// box names the address, so the socket is tied to the bridge that has it: by
// any other route it would lead out of the box.
func DialBridged(to netip.AddrPort, socket func(domain int) (*os.File, error)) (conn net.Conn, err error) {
	file, err := socket(unix.AF_INET)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = portable.WithFD(file, func(fd int) error {
		bridge, err := bridgeOf(fd, to.Addr())
		if err != nil {
			return err
		}
		return unix.BindToDevice(fd, bridge)
	})
	if err == nil {
		conn, err = connect(file, to)
	}
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", to, err)
	}
	return conn, nil
}

// bridgeOf asks the socket itself, which is all that we hold of its namespace.
func bridgeOf(fd int, addr netip.Addr) (string, error) {
	const entry = int32(unsafe.Sizeof(unix.Ifreq{}))
	links := make([]unix.Ifreq, maxBridges)
	list := struct {
		size  int32
		first *unix.Ifreq
	}{maxBridges * entry, &links[0]}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCGIFCONF, uintptr(unsafe.Pointer(&list))); errno != 0 {
		return "", os.NewSyscallError("list the box's networks", errno)
	}
	for _, link := range links[:list.size/entry] {
		netmask, flags := link, link
		if unix.IoctlIfreq(fd, unix.SIOCGIFNETMASK, &netmask) != nil || unix.IoctlIfreq(fd, unix.SIOCGIFFLAGS, &flags) != nil {
			continue
		}
		own, _ := link.Inet4Addr()
		mask, _ := netmask.Inet4Addr()
		if subnet := (net.IPNet{IP: own, Mask: mask}); flags.Uint16()&unix.IFF_LOOPBACK == 0 && subnet.Contains(addr.AsSlice()) {
			return link.Name(), nil
		}
	}
	return "", fmt.Errorf("it is on no network of the nested engine, and so %w", ErrOutside)
}
