//go:build linux

package gateway

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// From linux/netfilter/nfnetlink_log.h.
const (
	logPacket     = unix.NFNL_SUBSYS_ULOG << 8
	logConfig     = unix.NFNL_SUBSYS_ULOG<<8 | 1
	logCommand    = 1
	logBind       = 1
	logPayload    = 9
	logHeaderSize = 4
)

// setRules hands outbound packets to the transparent sockets, and returns the
// socket that gets a copy of each SYN that is held back. The rules only steer:
// a packet that slips past them still has nowhere to go.
func setRules(families []family, bridges bool) (*os.File, error) {
	var socket *netlink.Conn
	conn, err := nftables.New(nftables.AsLasting(), nftables.WithSockOptions(func(c *netlink.Conn) error {
		socket = c
		return nil
	}))
	if err != nil {
		return nil, fmt.Errorf("reach netfilter: %w", err)
	}
	defer socket.Close()
	outbound := outboundChain()
	table := conn.AddTable(outbound.Table)
	// After a nested engine's address translation, which may keep a packet inside.
	sort := conn.AddChain(&nftables.Chain{Table: table, Name: "sort", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityFilter})
	conn.AddChain(outbound)
	drop := &expr.Verdict{Kind: expr.VerdictDrop}
	addRule(conn, outbound, isNewSYN(), []expr.Any{&expr.Log{Key: 1<<unix.NFTA_LOG_GROUP | 1<<unix.NFTA_LOG_QTHRESHOLD, QThreshold: 1}, drop})
	for _, f := range families {
		addRule(conn, sort, f.leavesBox(bridges), []expr.Any{&expr.Verdict{Kind: expr.VerdictGoto, Chain: outbound.Name}})
		addRule(conn, outbound, f.divert(), []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}})
	}
	// Otherwise the box itself would answer a ping to any address, and everything
	// else once the supervisor's sockets are gone.
	addRule(conn, outbound, []expr.Any{drop})
	if err := conn.Flush(); err != nil {
		return nil, fmt.Errorf("add netfilter rules: %w", err)
	}
	return subscribe(socket)
}

// addRule puts one rule, given in parts, at the end of a chain.
func addRule(conn *nftables.Conn, chain *nftables.Chain, parts ...[]expr.Any) {
	conn.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: slices.Concat(parts...)})
}

func outboundChain() *nftables.Chain {
	return &nftables.Chain{Table: &nftables.Table{Name: "paddock", Family: nftables.TableFamilyINet}, Name: "outbound"}
}

// Disconnect has the kernel refuse what the supervisor would have carried, the
// connections under way included. Where it cannot, they only time out.
func Disconnect() {
	conn := new(nftables.Conn)
	outbound := outboundChain()
	drop := []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
	conn.FlushChain(outbound)
	addRule(conn, outbound, isProtocol(unix.IPPROTO_TCP), []expr.Any{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}})
	addRule(conn, outbound, drop)
	// Dropped this early, a question to the resolver fails at once.
	sent := conn.AddChain(&nftables.Chain{Table: outbound.Table, Name: "sent", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityFilter})
	addRule(conn, sent, isProtocol(unix.IPPROTO_UDP), equals(&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, []byte{unix.AF_INET}),
		equals(&expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: 16, Len: 4, DestRegister: 1}, resolverAddress().Addr().AsSlice()), drop)
	_ = conn.Flush()
}

func isProtocol(number byte) []expr.Any {
	return equals(&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1}, []byte{number})
}

// leavesBox matches packets that only the default route would take. A box
// without bridges has no other routes, so the address says it all. Only with
// them are the routes asked, which takes a module that WSL's kernels lack
// before 6.6.114.
func (f family) leavesBox(bridges bool) []expr.Any {
	isFamily := equals(&expr.Meta{Key: expr.MetaKeyNFPROTO, Register: 1}, []byte{f.domain})
	field := func(offset, length uint32) expr.Any {
		return &expr.Payload{Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: length, DestRegister: 1}
	}
	switch {
	case f.box.Is6():
		source, destination := field(8, 16), field(24, 16)
		return slices.Concat(isFamily, equals(source, f.box.AsSlice()),
			differs(destination, f.box.AsSlice()), differs(destination, netip.IPv6Loopback().AsSlice()))
	case bridges:
		return slices.Concat(isFamily,
			equals(&expr.Fib{FlagDADDR: true, ResultADDRTYPE: true, Register: 1}, native32(unix.RTN_UNICAST)),
			// The way out is lo or nothing, not a bridge.
			masked(&expr.Fib{FlagDADDR: true, ResultOIF: true, Register: 1}, native32(^uint32(loopbackIndex)), native32(0)))
	}
	const loopback, firstMulticast, lastMulticast = 127, 224, 239
	destination, firstByte := field(16, 4), field(16, 1)
	notMulticast := &expr.Range{Op: expr.CmpOpNeq, Register: 1, FromData: []byte{firstMulticast}, ToData: []byte{lastMulticast}}
	return slices.Concat(isFamily, differs(firstByte, []byte{loopback}), []expr.Any{firstByte, notMulticast},
		differs(destination, f.box.AsSlice()), differs(destination, []byte{255, 255, 255, 255}))
}

// isNewSYN matches a SYN that the supervisor has yet to admit. One from a
// nested bridge is not held: sent again, it would meet the engine's masquerading.
func isNewSYN() []expr.Any {
	return slices.Concat(
		isProtocol(unix.IPPROTO_TCP),
		masked(&expr.Payload{Base: expr.PayloadBaseTransportHeader, Offset: tcpFlags, Len: 1, DestRegister: 1},
			[]byte{flagSYN | flagACK}, []byte{flagSYN}),
		equals(&expr.Meta{Key: expr.MetaKeyIIF, Register: 1}, native32(loopbackIndex)),
		equals(&expr.Meta{Key: expr.MetaKeyMARK, Register: 1}, native32(0)))
}

func (f family) divert() []expr.Any {
	return []expr.Any{
		&expr.Immediate{Register: 1, Data: f.gateway.AsSlice()},
		&expr.Immediate{Register: 2, Data: binary.BigEndian.AppendUint16(nil, capturePort)},
		&expr.TProxy{Family: f.domain, RegAddr: 1, RegPort: 2},
	}
}

func equals(load expr.Any, value []byte) []expr.Any {
	return []expr.Any{load, &expr.Cmp{Register: 1, Data: value}}
}

func differs(load expr.Any, value []byte) []expr.Any {
	return []expr.Any{load, &expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: value}}
}

func masked(load expr.Any, mask, value []byte) []expr.Any {
	keep := &expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))}
	return append([]expr.Any{load}, equals(keep, value)...)
}

// subscribe makes socket the reader of log group 0, and returns a copy of it.
func subscribe(socket *netlink.Conn) (*os.File, error) {
	_, err := request(socket, logConfig, netlink.Acknowledge, make([]byte, logHeaderSize),
		netlink.Attribute{Type: logCommand, Data: []byte{logBind}})
	if err != nil {
		return nil, fmt.Errorf("subscribe to netfilter's log: %w", err)
	}
	var copied int
	err = portable.WithFD(socket, func(fd int) (err error) {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, queueBytes)
		copied, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), "socket"), nil
}

func (g *Gateway) receiveSYN(fd int) error {
	return receive(fd, func(data, _ []byte, from unix.Sockaddr) {
		if sender, ok := from.(*unix.SockaddrNetlink); !ok || sender.Pid != 0 {
			return // not from the kernel
		}
		messages, _ := syscall.ParseNetlinkMessage(data)
		for _, message := range messages {
			if message.Header.Type != logPacket || len(message.Data) < logHeaderSize {
				continue
			}
			attributes, _ := netlink.UnmarshalAttributes(message.Data[logHeaderSize:])
			for _, attribute := range attributes {
				if attribute.Type != logPayload {
					continue
				}
				if s, ok := parseSYN(attribute.Data); ok {
					g.holdSYN(s)
				}
			}
		}
	})
}
