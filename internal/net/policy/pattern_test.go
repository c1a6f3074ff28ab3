package policy

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func rulesOf(t testing.TB, mode Mode, list string) Rules {
	t.Helper()
	rules := Rules{Mode: mode}
	for text := range strings.FieldsSeq(list) {
		p, err := ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		rules.Patterns = append(rules.Patterns, p)
	}
	return rules
}

func targetOf(host string, port uint16) Destination {
	if addr, err := netip.ParseAddr(host); err == nil {
		return Destination{Addr: addr, Port: port}
	}
	return Destination{Name: host, Port: port}
}

func TestPatternsMatch(t *testing.T) {
	for _, c := range []struct{ pattern, yes, no string }{
		{"*", "a.org 192.0.2.1 2001:db8::1", ""},
		{"A.org.", "a.org b.a.org c.b.a.org", "aa.org a.org.evil.test org 192.0.2.1"},
		{"*.a.org", "b.a.org", "a.org ba.org"},
		{"a.org:443", "a.org b.a.org", "b.org"},
		{"a.org:22", "", "a.org"},
		{"*:443", "a.org 192.0.2.1", ""},
		{"bücher.example", "xn--bcher-kva.example", "bucher.example"},
		{"10.1.2.3/8", "10.0.0.1 10.255.0.1 ::ffff:10.0.0.1", "11.0.0.1 a.org"},
		{"10.0.0.0/8:443", "10.0.0.1", "11.0.0.1"},
		{"192.0.2.1", "192.0.2.1", "192.0.2.2"},
		{"[2001:db8::1]:443", "2001:db8::1", "2001:db8::2"},
		{"2001:db8::/32", "2001:db8:1::1", "2001:db9::1 192.0.2.1"},
	} {
		for want, hosts := range map[bool]string{true: c.yes, false: c.no} {
			for host := range strings.FieldsSeq(hosts) {
				to := targetOf(host, 443)
				if rulesOf(t, Allow, c.pattern).Permit(to) != want || rulesOf(t, Deny, c.pattern).Permit(to) == want {
					t.Errorf("%s against %s:443: want a match: %v", c.pattern, host, want)
				}
			}
		}
	}
}

func TestMalformedPatterns(t *testing.T) {
	for _, text := range []string{"", "https://a.org", "a.org/path", "a.*.org", "*a.org", "**", ".a.org", "a..org", "a.org:", "a.org:0",
		"a.org:65536", "a.org:https", "a b.org", "10.0.0.0/33", "10.0.0", "127.1", "0x7f000001", "fe80::1%eth0", "*.10.0.0.1", "user@a.org", "a.org\x00"} {
		if p, err := ParsePattern(text); err == nil {
			t.Errorf("%q was read as %s", text, p)
		}
	}
}

func TestPatternsSurviveTheirOwnText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(\*|\*\.|\[)?([a-cA-C0-9.:-]{0,8}|10\.0\.0\.1|fd00::1|::ffff:10\.0\.0\.1)(/8|/32)?\]?(:[0-9]{1,3})?`).Draw(t, "text")
		if p, err := ParsePattern(text); err == nil {
			if again, err := ParsePattern(p.String()); again != p {
				t.Fatalf("%q became %q, then %q: %v", text, p, again, err)
			}
		}
	})
}

func TestANameResolvesIfAnyPortIsPermitted(t *testing.T) {
	question := Destination{Name: "a.org"}
	if !rulesOf(t, Allow, "a.org:22").Permit(question) || !rulesOf(t, Deny, "a.org:22").Permit(question) ||
		rulesOf(t, Deny, "a.org").Permit(question) || rulesOf(t, Allow, "0.0.0.0/0").Permit(question) || rulesOf(t, None, "a.org").Permit(question) {
		t.Error("wrong verdict on a DNS question")
	}
}

func TestADeniedBlockHoldsForNamesThatLeadIntoIt(t *testing.T) {
	if rulesOf(t, Deny, "10.0.0.0/8").Permit(Destination{"db.example", netip.MustParseAddr("10.1.1.1"), 5432}) {
		t.Error("permitted")
	}
}

func TestASecretGoesOnlyToTheHostsNamed(t *testing.T) {
	policy := Policy{Secrets: []Secret{{Hosts: rulesOf(t, Allow, "api.a.org *.b.org c.org:8443").Patterns}}}
	for host, want := range map[string]int{"api.a.org": 1, "x.api.a.org": 0, "a.org": 0, "x.b.org": 1, "b.org": 0, "c.org": 0, "192.0.2.1": 0} {
		if got := len(policy.SecretsFor(targetOf(host, 443))); got != want {
			t.Errorf("%s gets %d secrets", host, got)
		}
	}
	if inBox := policy.ForBox(); inBox.Secrets != nil {
		t.Error("the box's policy has secrets")
	}
}

func TestAddressesOffLimits(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "127.0.0.1 127.8.9.1 0.0.0.0 0.1.2.3 :: ::1 ::ffff:127.0.0.1 169.254.169.254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe " +
			"64:ff9b::7f00:1 fe80::1 fe80::1%eth0 fd00:ec2::254 fd20:ce::254 100.100.100.200 168.63.129.16 224.0.0.251 ff02::1 255.255.255.255 192.0.0.2",
		false: "10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 203.0.113.1 2001:db8::1 64:ff9b::cb00:7101",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if OffLimits(netip.MustParseAddr(address)) != want {
				t.Errorf("OffLimits(%s) != %v", address, want)
			}
		}
	}
}

func TestWidening(t *testing.T) {
	widen := func(mode Mode, list, host string) (Rules, error) {
		return rulesOf(t, mode, list).Widened(rulesOf(t, Allow, host).Patterns[0])
	}
	for _, c := range []struct {
		mode Mode
		list string
	}{{Allow, "b.org"}, {Deny, "a.org b.org"}, {Open, ""}} {
		if rules, err := widen(c.mode, c.list, "a.org"); err != nil || !rules.Permit(targetOf("a.org", 443)) {
			t.Errorf("%v: %v, %v", c, rules, err)
		}
	}
	for _, c := range [][3]string{{"none", "", "a.org"}, {"deny", "a.org", "x.a.org"}, {"allow", "", "localhost"}, {"allow", "", "169.254.169.254"}} {
		if _, err := widen(Mode(c[0]), c[1], c[2]); err == nil {
			t.Errorf("%v was widened", c)
		}
	}
}

func FuzzPatterns(f *testing.F) {
	for _, text := range []string{"*", "*.a.test:443", "Bücher.test.", "203.0.113.0/24:7", "[2001:db8::1]:80", "::ffff:203.0.113.1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePattern(text)
		if err != nil {
			return
		}
		// Patterns travel to the supervisor as text.
		if again, err := ParsePattern(p.String()); err != nil || again != p {
			t.Fatalf("%q is written %q, which reads as %q: %v", text, p, again, err)
		}
	})
}
