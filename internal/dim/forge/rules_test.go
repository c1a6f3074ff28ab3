package forge

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAllowedPushesKeepEveryPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := Rules{
			Protected: []string{"stable", "rel/*"}, Default: Heads + "main", OpenDefault: rapid.Bool().Draw(t, "open"),
			Importing: rapid.Bool().Draw(t, "importing"), Owners: map[string]string{Heads + "mine": "1", Heads + "stable": "1", Heads + "theirs": "2"},
		}
		for _, actor := range []Actor{{}, {Workspace: "w", ID: "1"}} {
			ref := rapid.StringMatching(`refs/(heads|tags|notes|dim)/(main|stable|rel/1|mine|theirs|upstream/x)`).Draw(t, "ref")
			for _, u := range []Update{{ref, "", "b", false}, {ref, "a", "b", false}, {ref, "a", "b", true}, {ref, "a", "", false}, {ref, "", "", false}} {
				allowed := rules.Check(Push{Actor: actor, Updates: []Update{{Ref: Heads + "harmless", New: "b"}, u}}) == nil
				creates, destroys := u.Old == "" && u.New != "", u.Forced || u.New == ""
				var want bool
				switch {
				case ref == Heads+"stable" || ref == Heads+"rel/1":
					want = actor.IsHost() && rules.Importing && creates
				case actor.IsHost():
					want = !strings.HasPrefix(ref, Private)
				case ref == Heads+"main":
					want = rules.OpenDefault && !destroys
				case ref == Heads+"mine":
					want = true
				case ref == Heads+"theirs":
					want = !destroys
				case ref == Tags+"mine" || ref == Tags+"theirs":
					want = creates
				}
				if allowed != want {
					t.Fatalf("%s, %+v: allowed is %v", actor, u, allowed)
				}
			}
		}
	})
}
