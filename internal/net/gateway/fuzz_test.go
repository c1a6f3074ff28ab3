package gateway

import (
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"
)

// A box chooses every byte of the packets that the supervisor reads.
func FuzzPackets(f *testing.F) {
	for _, ends := range [][2]string{{"192.0.0.2", "203.0.113.10"}, {"2001:db8::2", "2001:db8::10"}} {
		f.Add(ipPacket(netip.MustParseAddr(ends[0]), netip.MustParseAddr(ends[1]), unix.IPPROTO_TCP, make([]byte, tcpSize)))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		s, ok := parseSYN(packet)
		if !ok {
			return
		}
		// What we send again must be for the flow that the policy was asked about.
		if again, ok := parseSYN(s.packet()); !ok || again.flow != s.flow {
			t.Fatalf("%v was sent again as %v", s.flow, again.flow)
		}
		if reset, ok := parseSYN(s.reset()); !ok || reset.flow != s.reversed() {
			t.Fatalf("the reset of %v goes along %v", s.flow, reset.flow)
		}
		s.unreachable(noRoute(), s.packet())
	})
}
