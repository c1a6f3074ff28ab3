package node

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"paddock/internal/sys/state"
)

func storeWith(t *testing.T, record string) (store Store, path string) {
	t.Helper()
	store = Store{state.RealPathOrSame(t.TempDir())}
	path = filepath.Join(store.Folder("old"), RecordName)
	if err := state.WriteFile(path, []byte(record)); err != nil {
		t.Fatal(err)
	}
	return store, path
}

func ownsDir(n Node) bool { return n.Kind != Project && !n.External }

func TestRecordsOfDabs06OwnOnlyWhatItMade(t *testing.T) {
	for record, owns := range map[string]bool{
		`{"id": "old", "kind": "worktree", "worktree": {"branch": "b"}}`:                     true,
		`{"id": "old", "kind": "worktree", "worktree": {"branch": "b"}, "dir": "/srv/mine"}`: false,
		`{"id": "old", "kind": "workdir", "dir": "/srv/mine"}`:                               false,
		`{"id": "old", "kind": "project", "dir": "/srv/mine"}`:                               false,
	} {
		store, path := storeWith(t, record)
		n, err := store.Get("old")
		if err != nil || n.Dir == "" || ownsDir(n) != owns {
			t.Fatalf("%s read as %+v, %v", record, n, err)
		}
		if stored, _ := os.ReadFile(path); string(stored) != record {
			t.Errorf("reading changed %s to %s", record, stored)
		}
		if err := (&Locked{Node: n}).Save(); err != nil {
			t.Fatal(err)
		}
		if saved, err := store.Get("old"); err != nil || saved.Dir != n.Dir || ownsDir(saved) != owns {
			t.Errorf("%s was saved as %+v, %v", record, saved, err)
		}
	}
}

func TestANewerRecordIsListedAsDamaged(t *testing.T) {
	store, _ := storeWith(t, `{"version": 2, "id": "old", "kind": "task"}`)
	if n, err := store.Get("old"); err != nil || n.Kind != Damaged || !errors.Is(n.Damage, state.ErrNewer) {
		t.Fatalf("read %+v, %v", n, err)
	}
}
