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

// AliasAddress is what the name of every Alias resolves to.
func AliasAddress() netip.Addr { return netip.AddrFrom4([4]byte{192, 0, 0, 1}) }

// WithAliases adds aliases to a policy. A box without egress has no DNS, so it
// gets an empty allow-list instead.
func (p Policy) WithAliases(aliases []Alias) Policy {
	if p.Aliases = aliases; len(aliases) > 0 && !p.HasEgress() {
		p.Mode, p.Patterns = Allow, nil
	}
	return p
}

func (p Policy) IsAlias(name string) bool {
	return slices.ContainsFunc(p.Aliases, func(a Alias) bool { return a.Name == name })
}

func (p Policy) AliasAt(t Destination) (Alias, bool) {
	i := slices.IndexFunc(p.Aliases, func(a Alias) bool { return a.Port == t.Port })
	if i < 0 || t.Addr != AliasAddress() {
		return Alias{}, false
	}
	return p.Aliases[i], true
}
