package trash

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fill(t *testing.T, bin Store, name string, kibibytes int) Entry {
	t.Helper()
	locked, err := bin.Add(name)
	check(t, err)
	defer locked.Unlock()
	check(t, os.WriteFile(filepath.Join(locked.Dir, "data"), make([]byte, kibibytes<<10), 0o600))
	check(t, locked.Seal("thing"))
	return locked.Entry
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

func evict(t *testing.T, bin Store, now time.Time, room int64, protected ...string) ([]Entry, error) {
	t.Helper()
	entries, err := bin.List()
	check(t, err)
	due := Due(entries, now, room, func(entry Entry) bool { return slices.Contains(protected, entry.Name) })
	deleted, failures := bin.Delete(due)
	return deleted, errors.Join(failures...)
}

func TestTheOldestGoFirstAndNeverTheProtected(t *testing.T) {
	bin := Store{t.TempDir()}
	for _, name := range []string{"c", "b@x", "a"} {
		fill(t, bin, name, 100)
	}
	evicted, err := evict(t, bin, time.Now(), 350<<10)
	wantNames(t, evicted, err)
	evicted, err = evict(t, bin, time.Now(), 250<<10)
	wantNames(t, evicted, err, "c")
	fill(t, bin, "huge", 400)
	evicted, err = evict(t, bin, time.Now().Add(Retention-time.Hour), 350<<10, "b@x", "huge")
	wantNames(t, evicted, err, "a")
	evicted, err = evict(t, bin, time.Now().Add(Retention+time.Hour), DefaultCap)
	wantNames(t, evicted, err, "b@x", "huge")
	if left, _ := os.ReadDir(bin.Dir); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}

func TestOnlyADeletionThatHappenedIsReported(t *testing.T) {
	bin := Store{t.TempDir()}
	restored, stuck, idle := fill(t, bin, "restored", 1), fill(t, bin, "stuck", 1), fill(t, bin, "idle", 1)
	check(t, os.RemoveAll(restored.Dir))
	// An entry cannot be renamed onto a file.
	check(t, os.WriteFile(stuck.Dir+deletedSuffix, nil, 0o600))
	deleted, failures := bin.Delete([]Entry{restored, stuck, idle})
	wantNames(t, deleted, nil, "idle")
	if len(failures) != 1 || !strings.Contains(failures[0].Error(), "cannot delete "+stuck.ID) {
		t.Fatalf("failures: %v", failures)
	}
	left, err := bin.List()
	wantNames(t, left, err, "stuck")
}

func TestANameMeansItsNewestEntry(t *testing.T) {
	bin := Store{t.TempDir()}
	first, second := fill(t, bin, "w", 1), fill(t, bin, "w", 1)
	check(t, os.Truncate(filepath.Join(first.Dir, sealName), 3))
	for handle, want := range map[string]Entry{"w": second, first.ID: first} {
		locked, err := bin.Take(handle)
		check(t, err)
		locked.Unlock()
		if locked.ID != want.ID || locked.Bytes == 0 {
			t.Errorf("%s gave %+v", handle, locked.Entry)
		}
	}
	if _, err := bin.Take("x"); !errors.Is(err, ErrNoEntry) {
		t.Fatal(err)
	}
}

func TestAnEntryBeingFilledIsLeftAlone(t *testing.T) {
	bin := Store{t.TempDir()}
	locked, err := bin.Add("open")
	check(t, err)
	if len(bin.Abandoned()) > 0 {
		t.Fatal("taken from a living owner")
	}
	locked.Unlock()
	deleted, failures := bin.Delete([]Entry{locked.Entry})
	wantNames(t, deleted, nil)
	if !errors.Is(errors.Join(failures...), ErrBusy) {
		t.Fatalf("failures: %v", failures)
	}
	if len(bin.Abandoned()) != 1 {
		t.Fatal("not offered for finishing")
	}
}
