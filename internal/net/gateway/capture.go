//go:build linux

package gateway

import (
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
	"paddock/internal/sys/wire"
)

const (
	// capturePort is where the transparent sockets are bound, on the gateway's address.
	capturePort = 1
	// admitted marks the packets that the supervisor sends.
	admitted = 1
	// queueBytes holds a burst of packets. The kernel trims it to what it permits.
	queueBytes = 4 << 20
	// congestionControl is for the hop across lo, where the host's default may
	// be BBR, whose pacing only costs time. Every kernel has this one.
	congestionControl = "reno"
)

// Capture sets up the caller's new network namespace and returns the files
// that Serve needs. It needs every capability there, and reads no file.
// Bridges says that the box may make networks of its own, as a nested engine does.
func Capture(p policy.Policy, bridges bool) (files []*os.File, err error) {
	defer func() {
		if err != nil {
			wire.CloseAll(files)
			files, err = nil, fmt.Errorf("set up the box's network: %w", err)
		}
	}()
	families := familiesOf(p)
	if err := setRoutes(families); err != nil {
		return nil, err
	}
	if len(families) > 0 {
		if files, err = captureEgress(families, bridges); err != nil {
			return files, err
		}
	}
	listeners, err := openHostPorts(p.HostPorts)
	return append(files, listeners...), err
}

// captureEgress returns the files of each family, then the socket for SYNs.
func captureEgress(families []family, bridges bool) (files []*os.File, err error) {
	for _, f := range families {
		for _, open := range []func() (*os.File, error){f.listenTCP, f.listenUDP, f.openRaw} {
			file, err := open()
			if err != nil {
				return files, err
			}
			files = append(files, file)
		}
	}
	syns, err := setRules(families, bridges)
	if err != nil {
		return files, fmt.Errorf("%w; %s", err, neededModules(bridges))
	}
	return append(files, syns), nil
}

func neededModules(bridges bool) string {
	needs := "it needs the kernel modules " + Modules + " (`egress: none` needs none of them)"
	if bridges {
		needs += "\na nested engine also needs nft_fib_inet, which WSL has from 2.7 on: run `wsl --update` there, or set `nested: false`"
	}
	return needs
}

func (f family) listenTCP() (*os.File, error) {
	return f.socket(unix.SOCK_STREAM, 0, func(fd int) error {
		_ = unix.SetsockoptString(fd, unix.SOL_TCP, unix.TCP_CONGESTION, congestionControl)
		if err := f.bindTransparent(fd); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
}

func (f family) listenUDP() (*os.File, error) {
	level, _, originalDestination := f.options()
	return f.socket(unix.SOCK_DGRAM, 0, func(fd int) error {
		if err := unix.SetsockoptInt(fd, level, originalDestination, 1); err != nil {
			return err
		}
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, queueBytes); err != nil {
			return err
		}
		return f.bindTransparent(fd)
	})
}

// openRaw makes the socket that sends whole packets into the box. It receives nothing.
func (f family) openRaw() (*os.File, error) {
	return f.socket(unix.SOCK_RAW, unix.IPPROTO_RAW, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_MARK, admitted)
	})
}

func (f family) bindTransparent(fd int) error {
	level, transparent, _ := f.options()
	if err := unix.SetsockoptInt(fd, level, transparent, 1); err != nil {
		return err
	}
	return unix.Bind(fd, sockaddr(netip.AddrPortFrom(f.gateway, capturePort)))
}

func (f family) options() (level, transparent, originalDestination int) {
	if f.box.Is4() {
		return unix.SOL_IP, unix.IP_TRANSPARENT, unix.IP_RECVORIGDSTADDR
	}
	return unix.SOL_IPV6, unix.IPV6_TRANSPARENT, unix.IPV6_RECVORIGDSTADDR
}

func originalDestination(control []byte) netip.AddrPort {
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		if address, err := unix.ParseOrigDstAddr(&message); err == nil {
			return addrPort(address)
		}
	}
	return netip.AddrPort{}
}
