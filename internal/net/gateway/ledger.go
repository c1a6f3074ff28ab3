package gateway

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"paddock/internal/net/policy"
)

// A Verdict is what became of a connection.
type Verdict string

const (
	Allowed Verdict = "allowed"
	Denied  Verdict = "denied"
	Failed  Verdict = "failed" // allowed, but the far end did not answer
)

// An Entry of the ledger sums up the connections that were alike.
type Entry struct {
	Host     string  `json:"host"`
	Port     uint16  `json:"port,omitempty"`
	Protocol string  `json:"protocol"` // tcp, udp, or dns for a name that was refused
	Verdict  Verdict `json:"verdict"`
	Reason   string  `json:"reason,omitempty"`
	Count    int64   `json:"count"`
	Sent     int64   `json:"sent"`
	Received int64   `json:"received"`
}

// Address is the host with its port, if there was one.
func (e Entry) Address() string { return policy.WithPort(e.Host, e.Port) }

// maxEntries bounds the hosts of each verdict. Further ones share one entry.
const maxEntries = 4096

// counters are the figures of one Entry.
type counters struct{ count, sent, received atomic.Int64 }

type ledger struct {
	mu      sync.Mutex
	counted map[Entry]*counters // the keys have no figures
	sizes   map[Verdict]int
}

// count adds a connection, and returns the counters for its bytes.
func (l *ledger) count(t policy.Destination, protocol string, verdict Verdict, reason string) *counters {
	key := Entry{Host: t.Host(), Port: t.Port, Protocol: protocol, Verdict: verdict, Reason: reason}
	l.mu.Lock()
	defer l.mu.Unlock()
	row := l.row(key)
	row.count.Add(1)
	return row
}

// add sums the entries of another ledger into this one.
func (l *ledger) add(entries []Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		row := l.row(Entry{Host: e.Host, Port: e.Port, Protocol: e.Protocol, Verdict: e.Verdict, Reason: e.Reason})
		row.count.Add(e.Count)
		row.sent.Add(e.Sent)
		row.received.Add(e.Received)
	}
}

// row runs under the lock.
func (l *ledger) row(key Entry) *counters {
	if l.counted == nil {
		l.counted, l.sizes = map[Entry]*counters{}, map[Verdict]int{}
	}
	if l.counted[key] == nil && l.sizes[key.Verdict] >= maxEntries {
		key = Entry{Host: "(others)", Protocol: key.Protocol, Verdict: key.Verdict}
	}
	if l.counted[key] == nil {
		l.counted[key] = &counters{}
		l.sizes[key.Verdict]++
	}
	return l.counted[key]
}

func (l *ledger) entries() (entries []Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e, t := range l.counted {
		e.Count, e.Sent, e.Received = t.count.Load(), t.sent.Load(), t.received.Load()
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Verdict, b.Verdict), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port),
			cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.Reason, b.Reason))
	})
	return entries
}

// A refusal is the policy's no, and the reason that the ledger gives.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errNotAllowed refusal = "not on the allow-list"
	errDenied     refusal = "on the deny-list"
	errOffLimits  refusal = "this machine's own or a link-local address"
	errQUIC       refusal = "QUIC hides the server name; clients fall back to TCP"
)

// isAllowable reports whether an error is a refusal that a change of the list would lift.
func isAllowable(err error) bool { return errors.Is(err, errNotAllowed) || errors.Is(err, errDenied) }
