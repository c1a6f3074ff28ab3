// Package policy says where a box may connect and which of its ports the host
// reaches. It opens no connection: package gateway enforces it.
package policy

import (
	"os"
	"slices"
	"strings"

	"paddock/internal/net/secret"
	"paddock/internal/sys/wire"
)

// A Policy says where a box may connect. It holds secrets, so it is never
// stored, and enters a box only as ForBox gives it.
type Policy struct {
	Mode     Mode      `json:"mode"`
	Patterns []Pattern `json:"patterns,omitempty"`
	// HostPorts are the ports of the host's loopback that the box has on its own.
	HostPorts []uint16 `json:"hostPorts,omitempty"`
	Aliases   []Alias  `json:"aliases,omitempty"`
	Secrets   []Secret `json:"secrets,omitempty"`
	// Authority is the driver's to fill in, if the policy NeedsAuthority.
	Authority secret.Authority `json:"authority,omitzero"`

	// BoxName is what the user calls the box in "dabs allow". If it is set, refusals say how to ask.
	BoxName string `json:"boxName,omitempty"`
	// Quiet has hosts whose refusal is expected: only the ledger tells of it.
	Quiet []Pattern `json:"quiet,omitempty"`
	// LedgerFile keeps the ledger beyond the box's life. It lies in a gateway.Journal.
	LedgerFile wire.Text `json:"ledgerFile,omitempty"`

	// Facts about the host.
	IPv6  bool  `json:"ipv6,omitempty"`
	Proxy Proxy `json:"proxy,omitzero"`
}

// A Secret is a credential and the hosts that may be sent it.
type Secret struct {
	secret.Secret
	Hosts []Pattern `json:"hosts"`
}

// New returns the policy for a mode on this host.
func New(mode Mode) Policy {
	policy := Policy{Mode: mode}
	if policy.HasEgress() {
		policy.IPv6, policy.Proxy = hostHasIPv6(), hostProxy()
	}
	return policy
}

// hostHasIPv6 reports whether the host has an IPv6 address of global scope.
func hostHasIPv6() bool {
	table, _ := os.ReadFile("/proc/net/if_inet6")
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[3] == "00" {
			return true
		}
	}
	return false
}

// ForBox is the part of the policy that gateway.Capture needs.
func (p Policy) ForBox() Policy {
	return Policy{Mode: p.Mode, HostPorts: p.HostPorts, IPv6: p.IPv6}
}

// HasEgress reports whether the box has any way out, and so a resolver.
func (p Policy) HasEgress() bool { return p.Mode == Open || p.Mode == Allow || p.Mode == Deny }

// Explains reports whether the gateway answers refused requests itself, to say why.
func (p Policy) Explains() bool { return p.BoxName != "" && Rules{Mode: p.Mode}.Filters() }

// NeedsAuthority reports whether the gateway answers any TLS connection itself.
func (p Policy) NeedsAuthority() bool { return len(p.Secrets) > 0 || p.Explains() }

// IsQuiet reports whether a destination is among Quiet.
func (p Policy) IsQuiet(d Destination) bool { return Rules{Mode: Allow, Patterns: p.Quiet}.Permit(d) }

// SecretsFor lists the secrets that may be sent to a destination.
func (p Policy) SecretsFor(d Destination) (secrets []secret.Secret) {
	for _, s := range p.Secrets {
		if slices.ContainsFunc(s.Hosts, func(host Pattern) bool { return host.matchesExactly(d) }) {
			secrets = append(secrets, s.Secret)
		}
	}
	return secrets
}
