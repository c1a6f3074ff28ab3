package project

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/dim/forge"
)

func names() *rapid.Generator[string] {
	return rapid.StringMatching(`(a|b|ab|upstream)(/(a|b|ab)){0,3}`)
}

func refs() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{forge.Heads, forge.Tags}).Draw(t, "kind") + names().Draw(t, "name")
	})
}

// sharedUpstream draws a manifest, and checks on the way that it is refused
// exactly when its prefixes overlap.
func sharedUpstream(t *rapid.T) (manifest Manifest, fallback bool) {
	text := "schemaVersion: 1\nupstreams: {u: {url: /u}}\nrepositories:\n"
	prefixes, overlap := rapid.SliceOfN(names(), 1, 3).Draw(t, "prefixes"), false
	for i, prefix := range prefixes {
		text += fmt.Sprintf("  r%d: {upstream: u, refPrefix: %s/}\n", i, prefix)
		for j, other := range prefixes {
			overlap = overlap || i != j && strings.HasPrefix(prefix+"/", other+"/")
		}
	}
	if fallback = rapid.Bool().Draw(t, "fallback"); fallback {
		text += "  rest: {upstream: u, fallback: true}\n"
	}
	manifest, err := ParseManifest([]byte(text))
	if overlap != (err != nil) {
		t.Fatalf("overlap is %v, and the error %v", overlap, err)
	}
	return manifest, fallback
}

func TestEachExternalRefHasAtMostOneOwnerAndMapsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		manifest, fallback := sharedUpstream(t)
		for _, ref := range rapid.SliceOfN(refs(), 10, 10).Draw(t, "refs") {
			owners := 0
			for _, spec := range manifest {
				managed, ok := spec.Mapping.Managed(ref)
				if !ok {
					continue
				}
				owners++
				if back, err := spec.Mapping.External(managed); err != nil || back != ref || spec.Mapping.Fallback && managed != ref {
					t.Fatalf("%s became %s and then %s (%v)", ref, managed, back, err)
				}
			}
			if owners > 1 || manifest != nil && fallback && owners == 0 {
				t.Fatalf("%s has %d owners", ref, owners)
			}
		}
	})
}

func TestNoPushLandsInASiblingsRefs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		manifest, _ := sharedUpstream(t)
		ref := refs().Draw(t, "ref")
		for _, pusher := range manifest {
			external, err := pusher.Mapping.External(ref)
			if err != nil && pusher.Mapping.Fallback {
				continue
			}
			if kind, name, _ := splitRef(ref); external != kind+pusher.Mapping.Prefix+name {
				t.Fatalf("%s went to %s (%v)", ref, external, err)
			}
			for _, other := range manifest {
				if _, owns := other.Mapping.Managed(external); owns != (other.Alias == pusher.Alias) {
					t.Fatalf("%s pushed %s; %s owning it is %v", pusher.Alias, external, other.Alias, owns)
				}
			}
		}
	})
}

func TestFetchTouchesOnlyUpstreamAndTagsAndSettles(t *testing.T) {
	repository := rapid.MapOf(refs(), rapid.SampledFrom([]string{"1", "2"}))
	rapid.Check(t, func(t *rapid.T) {
		mapping := rapid.SampledFrom([]Mapping{{}, {Prefix: "a/"}, {Fallback: true, Excluded: []string{"a/"}}}).Draw(t, "mapping")
		external, managed, prune := repository.Draw(t, "external"), repository.Draw(t, "managed"), rapid.Bool().Draw(t, "prune")
		after := maps.Clone(managed)
		for _, u := range FetchUpdates(mapping, external, managed, prune) {
			upstream := strings.HasPrefix(u.Ref, forge.Upstream)
			source, _ := mapping.External(strings.Replace(u.Ref, forge.Upstream, forge.Heads, 1))
			if !upstream && !strings.HasPrefix(u.Ref, forge.Tags) || u.New != external[source] || u.New == "" && (!prune || !upstream) {
				t.Fatalf("fetch would do %+v", u)
			}
			after[u.Ref] = u.New
		}
		if again := FetchUpdates(mapping, external, after, prune); again != nil {
			t.Fatalf("a second fetch would do %+v", again)
		}
	})
}

func TestBadManifestsNameLineAndKey(t *testing.T) {
	const head = "schemaVersion: 1\nupstreams: {u: {url: /u}}\nrepositories:\n  first: {upstream: u, fallback: true, root: true}\n  "
	for line, want := range map[string]string{
		"first: {}":                          "first",
		"Big: {}":                            "alias",
		"a: {uri: /x}":                       "uri",
		"a: {url: ../x}":                     "url",
		"a: {url: 'ext::sh -c x'}":           "url",
		"a: {url: 'https://u:p@h/x'}":        "credentials",
		"a: {url: /x, upstream: u}":          "url or upstream",
		"a: {upstream: v, refPrefix: a/}":    "not declared",
		"a: {upstream: u}":                   "exactly one",
		"a: {upstream: u, fallback: true}":   "fallback",
		"a: {upstream: u, refPrefix: a}":     "refPrefix",
		"a: {upstream: u, refPrefix: a//}":   "refPrefix",
		"a: {upstream: u, refPrefix: a..b/}": "refPrefix",
		"a: {refPrefix: a/}":                 "need an upstream",
		"a: {root: true}":                    "root",
		"a: {root: maybe}":                   "root",
		"a: {ref: main}":                     "ref",
		"a: {protect: main}":                 "protect",
		"a: {protect: [x, x]}":               "protect",
		"a: {protect: ['x[']}":               "protect",
		"a: {protect: [refs/heads/main]}":    "protect",
		"a: {protect: ['main, dev']}":        "protect",
	} {
		if _, err := ParseManifest([]byte(head + line)); err == nil || !strings.Contains(err.Error(), "repos.yml:5") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
