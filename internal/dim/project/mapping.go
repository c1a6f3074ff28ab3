package project

import (
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// A Mapping says which of an origin's branches and tags are a repository's,
// and under what names. The zero value takes them all as they are.
type Mapping struct {
	Prefix   string   `json:"prefix,omitempty"`
	Fallback bool     `json:"fallback,omitempty"`
	Excluded []string `json:"excludedPrefixes,omitempty"` // a fallback's siblings
}

func splitRef(ref string) (kind, name string, ok bool) {
	for _, kind := range []string{forge.Heads, forge.Tags} {
		if name, ok := strings.CutPrefix(ref, kind); ok {
			return kind, name, name != ""
		}
	}
	return "", "", false
}

func (m Mapping) excludes(name string) bool {
	return slices.ContainsFunc(m.Excluded, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Managed gives the repository's name for one of the origin's refs, if it
// belongs to the repository.
func (m Mapping) Managed(external string) (string, bool) {
	kind, name, ok := splitRef(external)
	rest, claimed := strings.CutPrefix(name, m.Prefix)
	return kind + rest, ok && claimed && rest != "" && !m.excludes(name)
}

// External gives the origin's name for one of the repository's refs.
func (m Mapping) External(managed string) (string, error) {
	kind, name, ok := splitRef(managed)
	switch {
	case !ok || !git.ValidRef(name):
		return "", refusal.New("%q is not a full refs/heads/ or refs/tags/ name", managed)
	case m.excludes(name):
		return "", refusal.New("%s belongs to another repository of the same upstream", managed)
	}
	return kind + m.Prefix + name, nil
}

func validPrefix(prefix string) bool {
	const first = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	return strings.HasSuffix(prefix, "/") && strings.Contains(first, prefix[:1]) &&
		strings.Trim(prefix, first+"._/-") == "" && git.ValidRef(prefix+"x")
}
