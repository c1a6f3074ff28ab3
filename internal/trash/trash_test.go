package trash

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fill(t *testing.T, bin Trash, name string, kibibytes int) Entry {
	t.Helper()
	held, err := bin.Add(name)
	check(t, err)
	defer held.Release()
	check(t, os.WriteFile(filepath.Join(held.Dir, "data"), make([]byte, kibibytes<<10), 0o600))
	check(t, held.Seal("thing"))
	return held.Entry
}

func wantNames(t *testing.T, entries []Entry, err error, want ...string) {
	t.Helper()
	check(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestTheOldestGoFirstAndNeverTheNewest(t *testing.T) {
	bin := Trash{t.TempDir(), 250 << 10}
	for _, name := range []string{"c", "b@x", "a"} {
		fill(t, bin, name, 100)
	}
	evicted, err := bin.Evict(time.Now())
	wantNames(t, evicted, err, "c")
	fill(t, bin, "huge", 400)
	evicted, err = bin.Evict(time.Now().Add(Retention - time.Hour))
	wantNames(t, evicted, err, "b@x", "a")
	evicted, err = bin.Evict(time.Now().Add(Retention + time.Hour))
	wantNames(t, evicted, err, "huge")
	if left, _ := os.ReadDir(bin.Dir); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}

func TestANameMeansItsNewestEntry(t *testing.T) {
	bin := Trash{t.TempDir(), DefaultCap}
	first, second := fill(t, bin, "w", 1), fill(t, bin, "w", 1)
	check(t, os.Truncate(filepath.Join(first.Dir, sealName), 3))
	for handle, want := range map[string]Entry{"w": second, first.ID: first} {
		held, err := bin.Take(handle)
		check(t, err)
		if held.Release(); held.ID != want.ID || held.Bytes == 0 {
			t.Errorf("%s gave %+v", handle, held.Entry)
		}
	}
	if _, err := bin.Take("x"); !errors.Is(err, ErrNoEntry) {
		t.Fatal(err)
	}
}

func TestAnEntryBeingFilledIsLeftAlone(t *testing.T) {
	bin := Trash{t.TempDir(), 0}
	held, err := bin.Add("open")
	check(t, err)
	if len(bin.Abandoned()) > 0 {
		t.Fatal("taken from a living owner")
	}
	held.Release()
	deleted, err := bin.Empty()
	wantNames(t, deleted, err)
	if len(bin.Abandoned()) != 1 {
		t.Fatal("not offered for finishing")
	}
}
