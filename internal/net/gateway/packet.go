package gateway

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	ipv4Size = 20
	ipv6Size = 40
	tcpSize  = 20
	udpSize  = 8
	// Offsets in a TCP header.
	tcpSequence = 4
	tcpAck      = 8
	tcpLength   = 12
	tcpFlags    = 13

	flagSYN = 0x02
	flagRST = 0x04
	flagACK = 0x10
)

// A flow is the two ends of a conversation, as the box sees them.
type flow struct{ from, to netip.AddrPort }

// A syn is a box's request for a TCP connection.
type syn struct {
	flow
	segment []byte
}

func parseSYN(packet []byte) (syn, bool) {
	var from, to netip.Addr
	var headerSize int
	switch {
	case len(packet) >= ipv4Size && packet[0]>>4 == 4 && packet[9] == unix.IPPROTO_TCP:
		from, to = netip.AddrFrom4([4]byte(packet[12:])), netip.AddrFrom4([4]byte(packet[16:]))
		headerSize = int(packet[0]&0xf) * 4
	case len(packet) >= ipv6Size && packet[0]>>4 == 6 && packet[6] == unix.IPPROTO_TCP:
		from, to = netip.AddrFrom16([16]byte(packet[8:])), netip.AddrFrom16([16]byte(packet[24:]))
		headerSize = ipv6Size
	}
	if headerSize == 0 || len(packet) < headerSize+tcpSize {
		return syn{}, false
	}
	segment := slices.Clone(packet[headerSize:])
	return syn{flow{
		netip.AddrPortFrom(from, binary.BigEndian.Uint16(segment)),
		netip.AddrPortFrom(to, binary.BigEndian.Uint16(segment[2:])),
	}, segment}, true
}

// packet rebuilds the SYN, whose checksum lo never filled in.
func (s syn) packet() []byte {
	return ipPacket(s.from.Addr(), s.to.Addr(), unix.IPPROTO_TCP, s.segment)
}

// reset is the answer of a closed port.
func (s syn) reset() []byte {
	segment := ports(s.to, s.from, tcpSize)
	binary.BigEndian.PutUint32(segment[tcpAck:], binary.BigEndian.Uint32(s.segment[tcpSequence:])+1)
	segment[tcpLength], segment[tcpFlags] = tcpSize/4<<4, flagRST|flagACK
	return ipPacket(s.to.Addr(), s.from.Addr(), unix.IPPROTO_TCP, segment)
}

// datagram is a UDP packet along the flow.
func (f flow) datagram(payload []byte) []byte {
	header := ports(f.from, f.to, udpSize)
	binary.BigEndian.PutUint16(header[4:], uint16(udpSize+len(payload)))
	return ipPacket(f.from.Addr(), f.to.Addr(), unix.IPPROTO_UDP, header, payload)
}

func (f flow) reversed() flow { return flow{f.to, f.from} }

// A failure is an ICMP "destination unreachable" code in each family.
type failure struct{ v4, v6 byte }

func noRoute() failure    { return failure{1, 3} }
func closedPort() failure { return failure{3, 4} }

// unreachable tells the sender of packet, which went along the flow, that it did not arrive.
func (f flow) unreachable(why failure, packet []byte) []byte {
	if f.to.Addr().Is4() {
		return ipPacket(f.to.Addr(), f.from.Addr(), unix.IPPROTO_ICMP, []byte{3, why.v4, 7: 0}, packet)
	}
	return ipPacket(f.to.Addr(), f.from.Addr(), unix.IPPROTO_ICMPV6, []byte{1, why.v6, 7: 0}, packet)
}

func ports(from, to netip.AddrPort, size int) []byte {
	header := make([]byte, size)
	binary.BigEndian.PutUint16(header, from.Port())
	binary.BigEndian.PutUint16(header[2:], to.Port())
	return header
}

// ipPacket puts an IP header before the parts and fills in their checksum.
// The kernel fills in that of an IPv4 header.
func ipPacket(from, to netip.Addr, protocol byte, parts ...[]byte) []byte {
	const hops = 64
	header, lengthField, counted := []byte{0x45, 8: hops, protocol, 11: 0}, 2, 0
	if from.Is6() {
		header, lengthField, counted = []byte{0x60, 6: protocol, hops}, 4, ipv6Size
	}
	addresses := append(from.AsSlice(), to.AsSlice()...)
	packet := slices.Concat(append([][]byte{header, addresses}, parts...)...)
	binary.BigEndian.PutUint16(packet[lengthField:], uint16(len(packet)-counted))

	body := packet[len(header)+len(addresses):]
	field, total := body[2:], sum(addresses)+uint64(protocol)+uint64(len(body))
	switch protocol {
	case unix.IPPROTO_TCP:
		field = body[16:]
	case unix.IPPROTO_UDP:
		field = body[6:]
	case unix.IPPROTO_ICMP:
		total = 0
	}
	clear(field[:2])
	// The sum is taken modulo 0xffff; this form is never zero, which UDP reads as "none".
	binary.BigEndian.PutUint16(field, 0xffff-uint16((total+sum(body))%0xffff))
	return packet
}

func sum(data []byte) (total uint64) {
	for ; len(data) >= 4; data = data[4:] {
		total += uint64(binary.BigEndian.Uint32(data))
	}
	var last [4]byte
	copy(last[:], data)
	return total + uint64(binary.BigEndian.Uint32(last[:]))
}
