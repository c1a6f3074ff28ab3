package filetree

import (
	"os"
	"path/filepath"
	"testing"
)

// Trees are walked while Git and agents work in them.
func TestAFolderThatVanishesIsEmpty(t *testing.T) {
	path := filepath.Join(t.TempDir(), "brief")
	if err := os.Mkdir(path, 0o755); err != nil {
		t.Fatal(err)
	}
	err := Walk(path, func(dir *Dir) error {
		if err := os.Remove(path); err != nil {
			return err
		}
		entries, err := dir.Read()
		if len(entries) > 0 {
			t.Errorf("it holds %v", entries)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
