package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"sync"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"

	"paddock/internal/net/policy"
)

const (
	// maxNames bounds what a box can make the supervisor remember.
	maxNames = 1 << 16
	// firstSynthetic is 198.18.0.1, in a block that no real host uses (RFC 2544).
	firstSynthetic = 198<<24 | 18<<16 | 1
	// lookupTTL spares the connection that follows a DNS answer a second lookup.
	lookupTTL = 5 * time.Second
)

// A nameTable knows which name a box means by an address.
type nameTable struct {
	mu sync.Mutex
	// A synthetic address belongs to one name for the life of the box.
	addresses map[string]netip.Addr
	names     map[netip.Addr]string
	lookups   map[string]lookup
	// labels has the name that last resolved to a real address. It is only for the ledger.
	labels map[netip.Addr]string
}

type lookup struct {
	addrs []netip.Addr
	when  time.Time
}

func (n *nameTable) synthetic(name string) (netip.Addr, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	addr, known := n.addresses[name]
	if known || len(n.names) >= maxNames {
		return addr, known
	}
	if n.names == nil {
		n.addresses, n.names = map[string]netip.Addr{}, map[netip.Addr]string{}
	}
	addr, _ = netip.AddrFromSlice(binary.BigEndian.AppendUint32(nil, firstSynthetic+uint32(len(n.names))))
	n.addresses[name], n.names[addr] = addr, name
	return addr, true
}

// destinationAt is what the box means by an address that it dialled.
func (n *nameTable) destinationAt(to netip.AddrPort) policy.Destination {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name, ok := n.names[to.Addr()]; ok {
		return policy.Destination{Name: name, Port: to.Port()}
	}
	return policy.Destination{Addr: to.Addr().Unmap(), Port: to.Port()}
}

func (n *nameTable) label(name string, addrs []netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.labels == nil || len(n.labels) >= maxEntries {
		n.labels = map[netip.Addr]string{}
	}
	for _, addr := range addrs {
		n.labels[addr] = name
	}
}

func (n *nameTable) labelled(t policy.Destination) policy.Destination {
	n.mu.Lock()
	defer n.mu.Unlock()
	if t.Name == "" {
		t.Name = n.labels[t.Addr]
	}
	return t
}

var (
	errNoSuchHost = errors.New("no such host")
	errNoAnswer   = errors.New("the host's name servers did not answer")
)

// lookUp returns a name's real addresses, the two families taking turns.
func (n *nameTable) lookUp(ctx context.Context, name string) ([]netip.Addr, error) {
	n.mu.Lock()
	recent := n.lookups[name]
	n.mu.Unlock()
	if time.Since(recent.when) < lookupTTL {
		return recent.addrs, nil
	}
	full, err := dns.NewName(name + ".")
	if err != nil {
		return nil, errNoSuchHost
	}
	var four, six dns.Message
	var other sync.WaitGroup
	other.Go(func() { six = resolve(ctx, dns.Question{Name: full, Type: dns.TypeAAAA, Class: dns.ClassINET}) })
	four = resolve(ctx, dns.Question{Name: full, Type: dns.TypeA, Class: dns.ClassINET})
	other.Wait()
	addrs := alternate(addressesOf(four), addressesOf(six))
	switch {
	case len(addrs) == 0 && four.RCode == dns.RCodeServerFailure:
		return nil, errNoAnswer
	case len(addrs) == 0:
		return nil, errNoSuchHost
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lookups == nil || len(n.lookups) >= maxEntries {
		n.lookups = map[string]lookup{}
	}
	n.lookups[name] = lookup{addrs, time.Now()}
	return addrs, nil
}

func addressesOf(reply dns.Message) (addrs []netip.Addr) {
	for _, answer := range reply.Answers {
		switch record := answer.Body.(type) {
		case *dns.AResource:
			addrs = append(addrs, netip.AddrFrom4(record.A))
		case *dns.AAAAResource:
			addrs = append(addrs, netip.AddrFrom16(record.AAAA).Unmap())
		}
	}
	return addrs
}

func alternate(a, b []netip.Addr) (mixed []netip.Addr) {
	for len(a) > 0 {
		mixed, a, b = append(mixed, a[0]), b, a[1:]
	}
	return append(mixed, b...)
}
