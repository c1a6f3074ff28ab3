package project

import (
	"strings"
	"testing"
)

func FuzzMapping(f *testing.F) {
	f.Add("app/", "refs/heads/app/main")
	f.Add("a/b/", "refs/tags/v1")
	f.Fuzz(func(t *testing.T, prefix, ref string) {
		if !validPrefix(prefix) {
			return
		}
		owner, fallback := Mapping{Prefix: prefix}, Mapping{Fallback: true, Excluded: []string{prefix}}
		_, owned := owner.Managed(ref)
		if _, also := fallback.Managed(ref); owned && also {
			t.Fatalf("%q has two owners under %q", ref, prefix)
		}
		for _, m := range []Mapping{owner, fallback} {
			external, err := m.External(ref)
			if err != nil {
				continue
			}
			if back, ours := m.Managed(external); !ours || back != ref || strings.ContainsAny(external, " :*\n") {
				t.Fatalf("%+v sends %q to %q, which comes back as %q", m, ref, external, back)
			}
		}
	})
}
