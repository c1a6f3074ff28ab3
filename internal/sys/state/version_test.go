package state

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

type record struct {
	Name    string  `json:"name"`
	Version Version `json:"version"`
}

func TestRecordsAreWrittenAtTheCurrentVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	if err := WriteJSONUnsynced(path, record{Name: "a"}); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadJSON[record](path); err != nil || got != (record{"a", CurrentVersion}) {
		t.Fatalf("read %v, %v", got, err)
	}
}

func TestReadingChecksTheVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.json")
	for text, want := range map[string]error{
		`{"name": "a"}`:                 nil,
		`{"name": "a", "version": 1}`:   nil,
		`{"name": "a", "version": 2}`:   ErrNewer,
		`{"name": ["a"], "version": 2}`: ErrNewer,
		`{"name": ["a"], "version": 1}`: ErrDamaged,
		`{"name": "a", "version": "1"}`: ErrDamaged,
	} {
		if err := os.WriteFile(path, []byte(text), FileMode); err != nil {
			t.Fatal(err)
		}
		got, err := ReadJSON[record](path)
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
		if errors.Is(want, ErrNewer) && (got != record{} || err.Error() != path+" was saved by a newer version of Paddock: upgrade this one") {
			t.Errorf("%s: read %v, %v", text, got, err)
		}
	}
}
