package policy

import (
	"slices"
	"strings"
)

// Covers reports whether r lets a box reach all that other does. Where that
// depends on what a name resolves to, it says no.
func (r Rules) Covers(other Rules) bool {
	switch {
	case r.Mode == Open || other.permitsNothing():
		return true
	case r.Mode == Allow && other.Mode == Allow:
		return allIncluded(other.Patterns, r.Patterns)
	case r.Mode == Allow:
		return allIncluded([]Pattern{{}}, r.Patterns)
	case r.Mode == Deny && other.Mode == Deny:
		return allIncluded(r.Patterns, other.Patterns)
	case r.Mode == Deny && other.Mode == Allow:
		return !slices.ContainsFunc(r.Patterns, func(denied Pattern) bool {
			return slices.ContainsFunc(other.Patterns, denied.mayOverlap)
		})
	}
	return false
}

func (r Rules) permitsNothing() bool { return r.Mode != Open && !r.Filters() }

// allIncluded reports whether each of the narrow patterns lies in one of the wide ones.
func allIncluded(narrow, wide []Pattern) bool {
	for _, pattern := range narrow {
		if !slices.ContainsFunc(wide, func(w Pattern) bool { return w.includes(pattern) }) {
			return false
		}
	}
	return true
}

// includes reports whether p matches all that other does.
func (p Pattern) includes(other Pattern) bool {
	return (p.port == 0 || p.port == other.port) && p.includesHosts(other)
}

func (p Pattern) includesHosts(other Pattern) bool {
	switch {
	case p.prefix.IsValid():
		return other.prefix.IsValid() && p.prefix.Bits() <= other.prefix.Bits() && p.prefix.Contains(other.prefix.Addr())
	case p.name == "":
		return true
	case p.name == other.name:
		return !p.wildcard || other.wildcard
	}
	return strings.HasSuffix(other.name, "."+p.name)
}

// mayOverlap reports whether one connection could match both patterns.
func (p Pattern) mayOverlap(other Pattern) bool {
	if p.port != 0 && other.port != 0 && p.port != other.port {
		return false
	}
	// Any name may lead to any address.
	if p.prefix.IsValid() != other.prefix.IsValid() {
		return true
	}
	return p.includesHosts(other) || other.includesHosts(p)
}
