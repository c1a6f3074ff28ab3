// Package network is a box's only way out. Capture, inside the box's network
// namespace, hands its traffic to sockets; Serve, outside, carries it under a
// Policy.
package network

// Mode is how much of the outside a box may reach.
type Mode string

// The modes. The zero Mode reaches nothing.
const (
	None Mode = "none"
	Open Mode = "open"
)

// A Policy says where a box may connect.
type Policy struct {
	Mode Mode `json:"mode"`
	IPv6 bool `json:"ipv6,omitempty"`
}

// NewPolicy returns the policy for a mode on this host.
func NewPolicy(mode Mode) Policy {
	policy := Policy{Mode: mode}
	policy.IPv6 = policy.hasEgress() && hostHasIPv6()
	return policy
}

func (p Policy) hasEgress() bool { return p.Mode == Open }

// families lists the kinds of address that the box can use.
func (p Policy) families() []family {
	switch {
	case !p.hasEgress():
		return nil
	case p.IPv6:
		return []family{ipv4(), ipv6()}
	}
	return []family{ipv4()}
}
