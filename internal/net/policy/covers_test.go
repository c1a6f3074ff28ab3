package policy

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
)

func spelledRules(t *testing.T, text string) Rules {
	words := strings.Fields(text)
	patterns, err := ParsePatterns(words[1:])
	if err != nil {
		t.Fatal(err)
	}
	return Rules{Mode: Mode(words[0]), Patterns: patterns}
}

func TestNarrowerRulesAreCovered(t *testing.T) {
	for _, pair := range [][2]string{
		{"open", "deny a.test"}, {"none", "none"}, {"deny a.test", "none"}, {"allow *", "open"},
		{"allow a.test b.test", "allow b.test"}, {"allow a.test", "allow x.a.test:443 *.a.test"},
		{"allow 192.0.2.0/24", "allow 192.0.2.7"}, {"deny x.a.test", "deny a.test b.test"}, {"deny a.test", "allow b.test"},
	} {
		if !spelledRules(t, pair[0]).Covers(spelledRules(t, pair[1])) {
			t.Errorf("%q does not cover %q", pair[0], pair[1])
		}
	}
}

func TestCoveredRulesPermitNothingMore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string {
		choices := strings.Fields(words)
		return choices[random.IntN(len(choices))]
	}
	someRules := func() Rules {
		text := pick("open none allow allow allow deny deny deny")
		for range 1 + random.IntN(2) {
			text += " " + pick("* a.test *.a.test x.a.test b.test 192.0.2.0/24 192.0.2.7 198.51.100.1")
			if random.IntN(3) == 0 {
				text += pick(":80 :443")
			}
		}
		return spelledRules(t, text)
	}
	for range 5000 {
		wide, narrow := someRules(), someRules()
		if !wide.Covers(narrow) {
			continue
		}
		for range 30 {
			to := Destination{
				Name: strings.Trim(pick("- a.test x.a.test y.x.a.test b.test c.test"), "-"),
				Addr: netip.MustParseAddr(pick("192.0.2.7 192.0.2.8 198.51.100.1 203.0.113.1")),
				Port: []uint16{22, 80, 443}[random.IntN(3)],
			}
			if narrow.Permit(to) && !wide.Permit(to) {
				t.Fatalf("%v is said to cover %v, which alone permits %v", wide, narrow, to)
			}
		}
	}
}
