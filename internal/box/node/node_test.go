package node

import (
	"errors"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMadeUpIDsAreValidNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a.\-/ ]{0,80}`)).Draw(t, "word")
		for _, id := range []string{NewID(word), ProjectID("/" + word)} {
			if err := CheckName(id); err != nil || !isGenerated(id) {
				t.Fatalf("%q from %q: %v", id, word, err)
			}
		}
	})
}

func TestAChosenNameNeverMeansAnother(t *testing.T) {
	name := rapid.StringMatching(`[ab][ab0-]{0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		removed, other := name.Draw(t, "removed"), name.Draw(t, "other")
		nodes := []Node{{Record: Record{ID: other, Kind: Box, Instance: "abab-0123456789ab"}}, {Record: Record{ID: "abab-01234567", Kind: Project}}}
		matches, _ := Match(nodes, removed)
		if removed != other && slices.ContainsFunc(matches, func(n Node) bool { return n.SurelyMeans(removed) }) {
			t.Fatalf("%q would remove %v", removed, matches)
		}
	})
}

// The store agrees with a set, whatever a crash leaves between two steps.
func TestStoreAgainstAModel(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		store, model := Store{dir + "/" + NewID("run")}, map[string]bool{}
		id := rapid.SampledFrom([]string{"a", "b", "c"})
		t.Repeat(map[string]func(*rapid.T){
			"create": func(t *rapid.T) {
				id := id.Draw(t, "id")
				n, err := store.Create(Record{ID: id, Kind: Box})
				if errors.Is(err, ErrTaken) != model[id] {
					t.Fatalf("create %s: %v", id, err)
				} else if err == nil {
					n.Unlock()
				}
				model[id] = true
			},
			"crash in create": func(t *rapid.T) {
				folder := store.Folder(id.Draw(t, "id"))
				if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(folder+"/"+RecordName+".new", []byte("{"), 0o600)); err != nil {
					t.Fatal(err)
				}
			},
			"truncate": func(t *rapid.T) { _ = os.Truncate(store.Folder(id.Draw(t, "id"))+"/"+RecordName, 5) },
			"delete": func(t *rapid.T) {
				if n, err := store.Get(id.Draw(t, "id")); err == nil {
					locked, err := store.Lock(n)
					if err != nil || locked.Delete() != nil {
						t.Fatalf("delete %s: %v", n.ID, err)
					}
					locked.Unlock()
					delete(model, n.ID)
				}
			},
			"list": func(t *rapid.T) {
				nodes, err := store.List()
				if err != nil || len(nodes) != len(model) || slices.ContainsFunc(nodes, func(n Node) bool { return !model[n.ID] }) {
					t.Fatalf("listed %v (%v), want %v", nodes, err, model)
				}
			},
		})
	})
}
