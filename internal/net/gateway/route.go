//go:build linux

package gateway

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
)

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

// setRoutes brings lo up and makes it take every packet that has no better
// route, such as one to a nested engine's bridge.
func setRoutes(families []family) error {
	conn, err := netlink.Dial(unix.NETLINK_ROUTE, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	link := make([]byte, unix.SizeofIfInfomsg)
	binary.NativeEndian.PutUint32(link[4:], loopbackIndex)
	binary.NativeEndian.PutUint32(link[8:], unix.IFF_UP)  // flags
	binary.NativeEndian.PutUint32(link[12:], unix.IFF_UP) // which of them to change
	if _, err := request(conn, unix.RTM_SETLINK, netlink.Acknowledge, link); err != nil {
		return fmt.Errorf("bring lo up: %w", err)
	}
	const create = netlink.Acknowledge | netlink.Create
	metrics, err := netlink.MarshalAttributes([]netlink.Attribute{{Type: unix.RTAX_CC_ALGO, Data: []byte(congestionControl + "\x00")}})
	if err != nil {
		return err
	}
	for _, f := range families {
		// Without an address besides loopback, resolvers believe that there is no network.
		address := append([]byte{f.domain, uint8(f.box.BitLen()), unix.IFA_F_NODAD, unix.RT_SCOPE_UNIVERSE}, native32(loopbackIndex)...)
		if _, err := request(conn, unix.RTM_NEWADDR, create, address, netlink.Attribute{Type: unix.IFA_LOCAL, Data: f.box.AsSlice()}); err != nil {
			return fmt.Errorf("add address %s: %w", f.box, err)
		}
		// IPv4 consults the table "default" last and, unlike "main", does not
		// count what it holds as the box's own addresses. IPv6 has no such table.
		table := uint8(unix.RT_TABLE_DEFAULT)
		if f.box.Is6() {
			table = unix.RT_TABLE_MAIN
		}
		route := [unix.SizeofRtMsg]byte{0: f.domain, 4: table, 5: unix.RTPROT_BOOT, 6: unix.RT_SCOPE_HOST, 7: unix.RTN_LOCAL}
		_, err := request(conn, unix.RTM_NEWROUTE, create, route[:],
			netlink.Attribute{Type: unix.RTA_OIF, Data: native32(loopbackIndex)},
			netlink.Attribute{Type: unix.RTA_METRICS, Data: metrics},
			netlink.Attribute{Type: unix.RTA_PREFSRC, Data: f.box.AsSlice()})
		if err != nil {
			return fmt.Errorf("add the default route: %w", err)
		}
	}
	return nil
}

func request(conn *netlink.Conn, kind netlink.HeaderType, flags netlink.HeaderFlags, header []byte, attributes ...netlink.Attribute) ([]netlink.Message, error) {
	encoded, err := netlink.MarshalAttributes(attributes)
	if err != nil {
		return nil, err
	}
	return conn.Execute(netlink.Message{
		Header: netlink.Header{Type: kind, Flags: netlink.Request | flags},
		Data:   append(header, encoded...),
	})
}

func native32(n uint32) []byte { return binary.NativeEndian.AppendUint32(nil, n) }

// hostRoutes asks the host's kernel where an address leads. It asks each time,
// because addresses come and go while a box runs.
type hostRoutes struct {
	mu   sync.Mutex
	conn *netlink.Conn
}

// check returns nil if addr is another machine that a box may be allowed to reach.
func (h *hostRoutes) check(addr netip.Addr) (err error) {
	if policy.OffLimits(addr) {
		return errOffLimits
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.conn == nil {
		if h.conn, err = netlink.Dial(unix.NETLINK_ROUTE, nil); err != nil {
			return err
		}
	}
	addr = addr.Unmap()
	route := [unix.SizeofRtMsg]byte{familyOf(addr).domain, uint8(addr.BitLen())}
	replies, err := request(h.conn, unix.RTM_GETROUTE, 0, route[:], netlink.Attribute{Type: unix.RTA_DST, Data: addr.AsSlice()})
	if err != nil {
		return err
	}
	const typeField = 7
	if len(replies) != 1 || len(replies[0].Data) <= typeField || replies[0].Data[typeField] != unix.RTN_UNICAST {
		return errOffLimits
	}
	return nil
}

func (h *hostRoutes) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.conn != nil {
		_ = h.conn.Close()
	}
}
