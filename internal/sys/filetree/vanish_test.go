package filetree

import (
	"os"
	"path/filepath"
	"slices"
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

func TestAFolderThatVanishesOnceListedIsSkipped(t *testing.T) {
	root := t.TempDir()
	for _, path := range []string{"brief/inner", "lasting/inner"} {
		if err := os.MkdirAll(filepath.Join(root, path), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	var inside []string
	err := Descend(root, func(dir *Dir, entry Entry) (bool, error) {
		if dir.Path != "" {
			inside = append(inside, dir.Path+entry.Name)
		}
		if entry.Name == "brief" {
			return true, os.RemoveAll(filepath.Join(root, "brief"))
		}
		return true, nil
	})
	if err != nil || !slices.Equal(inside, []string{"lasting/inner"}) {
		t.Fatalf("visited %v: %v", inside, err)
	}
}
