package policy

import (
	"net/netip"
	"slices"
)

// An Alias is a server of the host that a box reaches by name, whatever its
// egress. It answers at AliasAddress, which nested containers reach too, and so
// takes no port from the box's own servers.
type Alias struct {
	Name    string `json:"name"`
	Port    uint16 `json:"port"`
	Address string `json:"address"` // HOST:PORT, as the host dials it
}

// AliasAddress is the gateway's own address inside a box. The name of every
// Alias resolves to it, and the box's resolver answers there.
func AliasAddress() netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 0, 1}) }

// WithAliases adds aliases to a policy. A box without egress has no DNS, so it
// gets an empty allow-list instead.
func (p Policy) WithAliases(aliases []Alias) Policy {
	p.Aliases = aliases
	if len(aliases) > 0 && !p.HasEgress() {
		p.Mode, p.Patterns = Allow, nil
	}
	return p
}

func (p Policy) IsAlias(name string) bool {
	return slices.ContainsFunc(p.Aliases, func(a Alias) bool { return a.Name == name })
}

// AliasAt finds the alias that answers at a destination.
func (p Policy) AliasAt(d Destination) (Alias, bool) {
	i := slices.IndexFunc(p.Aliases, func(a Alias) bool { return a.Port == d.Port })
	if i < 0 || d.Addr != AliasAddress() {
		return Alias{}, false
	}
	return p.Aliases[i], true
}
