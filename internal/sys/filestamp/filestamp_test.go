package filestamp

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// awaitTick returns once all that has changed so far has a reliable stamp.
func awaitTick() {
	for start := time.Now().UnixNano(); Now() <= start; {
		time.Sleep(time.Millisecond)
	}
}

// read describes a folder's files, and records them as inputs.
func read(dir string) (content string, record []byte) {
	inputs := Begin()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		text, _ := os.ReadFile(path)
		content += fmt.Sprintf("%s=%s ", entry.Name(), text)
		var stat unix.Stat_t
		_ = unix.Lstat(path, &stat)
		inputs.Add(entry.Name(), Of(&stat))
	}
	inputs.AddTarget(dir)
	return content, inputs.Record()
}

// The edits keep each file's size and time of modification, and most fall within one tick.
func TestUnchangedInputsGiveTheSameResult(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(top, "")
		path := rapid.Map(rapid.SampledFrom([]string{"a", "b", "\xff\n"}), func(name string) string { return filepath.Join(dir, name) })
		cached, record := read(dir)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				file := path.Draw(t, "file")
				_ = os.WriteFile(file, []byte{rapid.ByteRange('0', '9').Draw(t, "content")}, 0o600)
				_ = os.Chtimes(file, time.Unix(1, 0), time.Unix(1, 0))
			},
			"rename": func(t *rapid.T) { _ = os.Rename(path.Draw(t, "from"), path.Draw(t, "to")) },
			"remove": func(t *rapid.T) { _ = os.Remove(path.Draw(t, "file")) },
			"cache":  func(*rapid.T) { cached, record = read(dir) },
			"cache at rest": func(t *rapid.T) {
				awaitTick()
				cached, record = read(dir)
				if record != nil && !Unchanged(dir, record) {
					t.Fatal("files that nobody touched count as changed")
				}
			},
			"tear": func(t *rapid.T) { record = record[:rapid.IntRange(0, len(record)).Draw(t, "length")] },
			"": func(t *rapid.T) {
				if now, _ := read(dir); now != cached && Unchanged(dir, record) {
					t.Fatalf("the cache has %q, and the files %q", cached, now)
				}
			},
		})
	})
}

// Newer kernels give a second edit a finer time, so this models the clock of the others.
func TestNoLaterChangeGetsAReliableStamp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rounding := int64(rapid.SampledFrom([]time.Duration{1, 10 * time.Millisecond, time.Second, 2 * time.Second}).Draw(t, "rounding"))
		pause := rapid.Int64Range(0, int64(3*time.Second))
		first := int64(time.Hour) + pause.Draw(t, "first edit")
		began := first + pause.Draw(t, "reading")
		second := began + pause.Draw(t, "second edit")
		before, after := Stamp{Changed: first - first%rounding}, Stamp{Changed: second - second%rounding}
		if before.Reliable(began) && before == after {
			t.Fatalf("%v hides an edit at %d", before, second)
		}
	})
}

func TestOldMissingAndFutureFilesAreReliable(t *testing.T) {
	now := Now()
	for _, changed := range []int64{0, now - int64(3*time.Second), now + int64(time.Hour)} {
		if !(Stamp{Changed: changed}).Reliable(now) {
			t.Errorf("a change at %d is unreliable at %d", changed, now)
		}
	}
}
