package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// A Pattern matches hosts by name or by address, on one port or all.
type Pattern struct {
	name     string // with neither this nor a prefix, everything matches
	wildcard bool   // only names below name match
	prefix   netip.Prefix
	port     uint16 // 0 is every port
}

// ParsePattern reads *, *.a.org, a.org, an address or a CIDR block, each with
// an optional :port.
func ParsePattern(text string) (Pattern, error) {
	p, err := parsePattern(strings.TrimSpace(text))
	if err != nil {
		return Pattern{}, fmt.Errorf("bad host pattern %q: %w", text, err)
	}
	return p, nil
}

// ParsePatterns reads each text with ParsePattern.
func ParsePatterns(texts []string) (patterns []Pattern, err error) {
	for _, text := range texts {
		p, err := ParsePattern(text)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

func parsePattern(host string) (p Pattern, err error) {
	if strings.Contains(host, "://") {
		return p, errors.New("give the host alone, without a scheme or a path")
	}
	if alone, port, splitErr := net.SplitHostPort(host); splitErr == nil {
		if p.port, err = ParsePort(port); err != nil {
			return p, err
		}
		host = alone
	} else if inner, ok := strings.CutPrefix(host, "["); ok && strings.HasSuffix(inner, "]") {
		host = inner[:len(inner)-1]
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		p.prefix = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
		return p, nil
	}
	if prefix, err := netip.ParsePrefix(host); err == nil && !prefix.Addr().Is4In6() {
		p.prefix = prefix.Masked()
		return p, nil
	}
	if host == "*" {
		return p, nil
	}
	host, p.wildcard = strings.CutPrefix(host, "*.")
	if strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return p, err
		}
	}
	if p.name = NormalName(host); !ValidName(p.name) {
		return p, errors.New("write it like example.com, *.example.com, example.com:443, 192.0.2.7 or 10.0.0.0/8")
	}
	return p, nil
}

// ParsePort reads a port number.
func ParsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}

// ValidName reports whether a lower-case name is a host's, and cannot be taken
// for an address, as 127.1 or 0x7f000001 would be.
func ValidName(name string) bool {
	var last string
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(last) > 63 || strings.Trim(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= 253 && strings.Trim(last, "0123456789") != "" && !strings.HasPrefix(last, "0x")
}

func (p Pattern) String() string {
	host := p.name
	switch {
	case p.wildcard:
		host = "*." + host
	case p.prefix.IsSingleIP():
		host = p.prefix.Addr().String()
	case p.prefix.IsValid():
		host = p.prefix.String()
	case host == "":
		host = "*"
	}
	return WithPort(host, p.port)
}

func WithPort(host string, port uint16) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// MarshalText implements encoding.TextMarshaler.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}

// IsName reports whether the pattern names a host or a domain.
func (p Pattern) IsName() bool { return p.name != "" }

// A Destination is where a box wants to go: a name, an address or both.
type Destination struct {
	Name string
	Addr netip.Addr
	Port uint16 // 0 for a DNS question, which may be for any port
}

func (t Destination) Host() string {
	if t.Name != "" {
		return t.Name
	}
	return t.Addr.String()
}

func (p Pattern) matches(t Destination) bool {
	switch {
	case p.port != 0 && t.Port != 0 && p.port != t.Port:
		return false
	case p.prefix.IsValid():
		return p.prefix.Contains(t.Addr.Unmap().WithZone(""))
	}
	return p.name == "" || strings.HasSuffix(t.Name, "."+p.name) || t.Name == p.name && !p.wildcard
}

// matchesExactly is matches for a secret, whose plain names cover no subdomain.
func (p Pattern) matchesExactly(t Destination) bool {
	return p.matches(t) && (p.wildcard || t.Name == p.name)
}

// Rules are a mode and its list.
type Rules struct {
	Mode     Mode      `json:"mode"`
	Patterns []Pattern `json:"patterns,omitempty"`
}

func (r Rules) Permit(t Destination) bool {
	listed := slices.ContainsFunc(r.Patterns, func(p Pattern) bool {
		// A name that is denied on one port must still resolve for the others.
		return p.matches(t) && (r.Mode != Deny || t.Port != 0 || p.port == 0)
	})
	return r.Mode == Open || r.Mode == Allow && listed || r.Mode == Deny && !listed
}

// Reaches reports whether the rules let a box connect to any host that a
// secret's pattern names.
func (r Rules) Reaches(p Pattern) bool {
	t := Destination{Name: p.name, Port: p.port}
	if p.wildcard {
		t.Name = "*." + p.name
	}
	return r.Permit(t) || r.Mode == Allow && slices.ContainsFunc(r.Patterns, func(allowed Pattern) bool {
		return p.matchesExactly(Destination{Name: allowed.name, Port: allowed.port})
	})
}

func (r Rules) Filters() bool { return r.Mode == Allow || r.Mode == Deny }

// Widened returns the rules with a pattern allowed.
func (r Rules) Widened(p Pattern) (Rules, error) {
	t := Destination{Name: p.name, Addr: p.prefix.Addr(), Port: p.port}
	if p.name == "localhost" || p.prefix.IsSingleIP() && OffLimits(t.Addr) {
		return r, fmt.Errorf("%s is out of every box's reach; for a port on this machine's loopback, add host_ports to the recipe", p)
	}
	others := slices.DeleteFunc(slices.Clone(r.Patterns), func(other Pattern) bool { return other == p })
	switch r.Mode {
	case Open:
	case Allow:
		r.Patterns = slices.Concat(others, []Pattern{p})
	case Deny:
		for _, other := range others {
			if other.matches(t) {
				return r, fmt.Errorf("%s is denied by the entry %s: allow that entry to lift it", p, other)
			}
		}
		r.Patterns = others
	default:
		return r, errors.New("a box with `egress: none` has no network to widen: give its recipe an allow-list and boot it again")
	}
	return r, nil
}

// NormalName is the form in which names are compared.
func NormalName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }
