package gateway

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	dns "golang.org/x/net/dns/dnsmessage"
	"pgregory.net/rapid"

	"paddock/internal/net/policy"
)

func TestHostsFileAsPeopleWriteIt(t *testing.T) {
	const hosts = "# db.test\r\n192.0.2.1\tDB.test db # the database\r\n2001:db8::1 db.test.\n192.0.2.2 mydb.test\n\nbroken db.test\n192.0.2.3 other #db.test"
	for name, want := range map[string]string{"db.test": "[192.0.2.1 2001:db8::1]", "db": "[192.0.2.1]", "test": "[]", "": "[]", "192.0.2.1": "[]"} {
		if got := fmt.Sprint(addressesIn(hosts, name)); got != want {
			t.Errorf("%q: %s, want %s", name, got, want)
		}
	}
}

func TestSearchOrder(t *testing.T) {
	for _, c := range [][3]string{
		{"search a.test b.test. ; two\r\n", "db.", "[db.a.test. db.b.test. db.]"},
		{"domain a.test\n", "db.x.", "[db.x. db.x.a.test.]"},
		{"search a.test\noptions edns0 ndots:5\n", "db.x.", "[db.x.a.test. db.x.]"},
		{"search .\n", "db.", "[db.]"},
	} {
		if got := fmt.Sprint(parseResolvConf(c[0]).candidates(c[1])); got != c[2] {
			t.Errorf("%q: %s", c, got)
		}
	}
}

func TestAnyPacketIsSafeToAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		packet := rapid.SliceOfN(rapid.Byte(), 10, 120).Draw(t, "packet")
		packet[0], packet[6], packet[9] = rapid.SampledFrom([]byte{0x40, 0x45, 0x4f, 0x60}).Draw(t, "version"), 6, 6
		if s, ok := parseSYN(packet); ok {
			again, _ := parseSYN(s.packet())
			reset, _ := parseSYN(s.reset())
			if again.flow != s.flow || reset.flow != s.reversed() {
				t.Fatalf("%v became %v and %v", s.flow, again.flow, reset.flow)
			}
		}
	})
}

func TestLedgerIsBoundedAndLosesNoCount(t *testing.T) {
	var l ledger
	for i := range 2 * maxEntries {
		l.count(policy.Destination{Name: fmt.Sprint("host", i)}, "dns", Denied, "")
	}
	l.count(policy.Destination{Name: "late.test", Port: 443}, "tcp", Allowed, "")
	entries, total := l.entries(), int64(0)
	for _, e := range entries {
		total += e.Count
	}
	if len(entries) != maxEntries+2 || total != 2*maxEntries+1 || entries[0].Address() != "late.test:443" {
		t.Errorf("%d entries count %d, the first %v", len(entries), total, entries[0])
	}
}

func TestALongAnswerKeepsWhatFits(t *testing.T) {
	question := dns.Question{Name: dns.MustNewName("many.test."), Type: dns.TypeA, Class: dns.ClassINET}
	reply := addressAnswer(question, slices.Repeat([]netip.Addr{ipv4().box}, 100)...)
	packed := packWithin(reply, 512)
	if err := reply.Unpack(packed); err != nil || len(packed) > 512 || !reply.Truncated || len(reply.Answers) < 20 {
		t.Errorf("%d answers in %d bytes: %v", len(reply.Answers), len(packed), err)
	}
}
