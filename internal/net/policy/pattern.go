package policy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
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

// Texts spells patterns as ParsePatterns reads them.
func Texts(patterns []Pattern) (texts []string) {
	for _, p := range patterns {
		texts = append(texts, p.String())
	}
	return texts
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

func ParsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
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

func (p Pattern) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *Pattern) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePattern(string(text))
	return err
}

// IsName reports whether the pattern names a host or a domain.
func (p Pattern) IsName() bool { return p.name != "" }

func (p Pattern) matches(d Destination) bool {
	switch {
	case p.port != 0 && d.Port != 0 && p.port != d.Port:
		return false
	case p.prefix.IsValid():
		return p.prefix.Contains(d.Addr.Unmap().WithZone(""))
	}
	return p.name == "" || strings.HasSuffix(d.Name, "."+p.name) || d.Name == p.name && !p.wildcard
}

// matchesExactly is matches for a secret, whose plain names cover no subdomain.
func (p Pattern) matchesExactly(d Destination) bool {
	return p.matches(d) && (p.wildcard || d.Name == p.name)
}
