package policy

import (
	"errors"
	"fmt"
	"slices"
)

// Mode is how much of the outside a box may reach.
type Mode string

// The modes. The zero Mode reaches nothing.
const (
	None  Mode = "none"
	Open  Mode = "open"
	Allow Mode = "allow" // only what the patterns match
	Deny  Mode = "deny"  // all but what they match
)

// Rules are a mode and its list.
type Rules struct {
	Mode     Mode      `json:"mode"`
	Patterns []Pattern `json:"patterns,omitempty"`
}

// Permit reports whether the rules let a box connect to a destination.
func (r Rules) Permit(d Destination) bool {
	listed := slices.ContainsFunc(r.Patterns, func(p Pattern) bool {
		// A name that is denied on one port must still resolve for the others.
		return p.matches(d) && (r.Mode != Deny || d.Port != 0 || p.port == 0)
	})
	return r.Mode == Open || r.Mode == Allow && listed || r.Mode == Deny && !listed
}

// PermitsAny reports whether the rules let a box connect to any host that a
// pattern names, such as a secret's.
func (r Rules) PermitsAny(p Pattern) bool {
	d := Destination{Name: p.name, Addr: p.prefix.Addr(), Port: p.port}
	if p.wildcard {
		d.Name = "*." + p.name
	}
	return r.Permit(d) || r.Mode == Allow && slices.ContainsFunc(r.Patterns, func(allowed Pattern) bool {
		return p.matchesExactly(Destination{Name: allowed.name, Port: allowed.port})
	})
}

// Filters reports whether the rules have a list.
func (r Rules) Filters() bool { return r.Mode == Allow || r.Mode == Deny }

// Widened returns the rules with a pattern allowed.
func (r Rules) Widened(p Pattern) (Rules, error) {
	d := Destination{Name: p.name, Addr: p.prefix.Addr(), Port: p.port}
	if p.name == "localhost" || p.prefix.IsSingleIP() && OffLimits(d.Addr) {
		return r, fmt.Errorf("%s is out of every box's reach; for a port on this machine's loopback, add host_ports to the recipe", p)
	}
	others := slices.DeleteFunc(slices.Clone(r.Patterns), func(other Pattern) bool { return other == p })
	switch r.Mode {
	case Open:
	case Allow:
		r.Patterns = slices.Concat(others, []Pattern{p})
	case Deny:
		for _, other := range others {
			if other.matches(d) {
				return r, fmt.Errorf("%s is denied by the entry %s: allow that entry to lift it", p, other)
			}
		}
		r.Patterns = others
	default:
		return r, errors.New("a box with `egress: none` has no network to widen: give its recipe an allow-list and boot it again")
	}
	return r, nil
}
