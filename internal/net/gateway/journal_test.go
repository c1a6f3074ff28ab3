package gateway

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"paddock/internal/net/policy"
	"paddock/internal/sys/wire"
)

// refuse has a new box of the journal refused each destination, and ends it. Nothing is dialled.
func refuse(t *testing.T, j Journal, box string, destinations ...policy.Destination) {
	t.Helper()
	quiet, _ := policy.ParsePatterns([]string{"quiet.test"})
	if err := j.Begin(policy.Rules{Mode: policy.Allow}); err != nil {
		t.Fatal(err)
	}
	g := NewRelayed(policy.Policy{Mode: policy.Allow, Quiet: quiet, LedgerFile: wire.Text(j.LedgerPath(box))})
	defer g.Close()
	for _, d := range destinations {
		g.record(d, "tcp", g.check(d))
	}
}

func TestOnlyTheLedgerHasWhatNobodyNeedAllow(t *testing.T) {
	j, loud := Journal(t.TempDir()), policy.Destination{Name: "loud.test", Port: 443}
	refuse(t, j, "first", loud, policy.Destination{Name: "a.quiet.test", Port: 443}, policy.Destination{Addr: netip.IPv6Loopback(), Port: 80})
	refuse(t, j, "second", loud)
	if denied := policy.Texts(j.Denied()); !slices.Equal(denied, []string{"loud.test"}) {
		t.Errorf("denied: %v", denied)
	}
	ledger, err := j.Ledger(nil)
	if err != nil || len(ledger) != 3 || ledger[2].Host != "loud.test" || ledger[2].Count != 2 {
		t.Errorf("ledger: %v, %v", ledger, err)
	}
}

func TestTheDeniedListStaysShort(t *testing.T) {
	j := Journal(t.TempDir())
	for box := range 4 {
		var flood []policy.Destination
		for i := range 10 * maxDenied {
			flood = append(flood, policy.Destination{Name: fmt.Sprintf("h%d.box%d.test", i, box), Port: 443})
		}
		refuse(t, j, fmt.Sprint(box), flood...)
	}
	if denied := policy.Texts(j.Denied()); len(denied) != 2*maxDenied || !slices.Contains(denied, "h0.box3.test") {
		t.Errorf("%d hosts are listed, from %s on", len(denied), denied[0])
	}
}
