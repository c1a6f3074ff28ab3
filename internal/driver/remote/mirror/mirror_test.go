package mirror

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type failer interface{ Fatal(...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func list(t failer, tree Tree) Listing {
	listing, err := tree.List(nil)
	must(t, err)
	return listing
}

// carry makes changes in one tree from the files of another, of which only the first keep bytes arrive.
func carry(t failer, from, to Tree, changes []Change, agreed Listing, keep int) {
	store := Store{to.Root + ".store"}
	var sent bytes.Buffer
	must(t, from.Send(&sent, store.Missing(changes)))
	if sent.Truncate(min(keep, sent.Len())); store.Receive(&sent) != nil {
		return
	}
	made, err := to.Apply(changes, store)
	must(t, err)
	agreed.Record(changes, made)
}

func TestNoChangeIsLostAndBothSidesMeet(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "")
		must(t, err)
		sides, agreed := []Tree{{Root: dir + "/here"}, {Root: dir + "/there"}}, Listing{}
		must(t, errors.Join(os.Mkdir(sides[0].Root, 0o755), os.Mkdir(sides[1].Root, 0o755)))
		exchange := func(keep int) (stuck bool) {
			carry(t, sides[1], sides[0], Compare(agreed, list(t, sides[0]), list(t, sides[1])).Fetch, agreed, keep)
			diff := Compare(agreed, list(t, sides[0]), list(t, sides[1]))
			carry(t, sides[0], sides[1], diff.Send, agreed, keep)
			return len(diff.Stuck) > 0
		}
		// A content is wanted until someone who can see it replaces or deletes it.
		wanted := map[string]bool{}
		forget := func(path string) {
			for _, content := range contents(path) {
				delete(wanted, content)
			}
		}
		edited := sides[rapid.IntRange(0, 1).Draw(t, "first"):][:1]
		if rapid.Bool().Draw(t, "both") {
			edited = sides
		}
		for step := range rapid.IntRange(1, 12).Draw(t, "steps") {
			name := rapid.SampledFrom([]string{"a", "a/b", "a/b/c", "d", "\xff \n"}).Draw(t, "name")
			path, content := filepath.Join(rapid.SampledFrom(edited).Draw(t, "side").Root, name), strings.Repeat("x", step+1)
			action := rapid.SampledFrom([]string{"write", "write", "link", "delete", "exchange"}).Draw(t, "action")
			if action == "exchange" {
				exchange(rapid.SampledFrom([]int{700, 1 << 20}).Draw(t, "keep"))
				continue
			}
			forget(path)
			if os.RemoveAll(path) != nil || action == "delete" || os.MkdirAll(filepath.Dir(path), 0o755) != nil {
				continue
			} else if wanted[content] = true; action == "link" {
				must(t, os.Symlink(content, path))
			} else {
				must(t, os.WriteFile(path, []byte(content), 0o644))
			}
		}
		exchange(1 << 20)
		exchange(1 << 20)
		if stuck := exchange(1 << 20); (!stuck || len(edited) == 1) && list(t, sides[0]).Digest() != list(t, sides[1]).Digest() {
			t.Fatalf("the sides differ:\n%v\n%v", list(t, sides[0]), list(t, sides[1]))
		}
		forget(sides[0].Root)
		if forget(sides[1].Root); len(wanted) > 0 {
			t.Fatalf("lost %v", wanted)
		}
	})
}

// contents lists what the files and links at or below path hold.
func contents(path string) (all []string) {
	_ = filepath.WalkDir(path, func(path string, _ os.DirEntry, _ error) error {
		if target, err := os.Readlink(path); err == nil {
			all = append(all, target)
		} else if data, err := os.ReadFile(path); err == nil {
			all = append(all, string(data))
		}
		return nil
	})
	return all
}

func TestAListingReachesNothingOutsideItsTree(t *testing.T) {
	dir := t.TempDir()
	tree := Tree{Root: dir + "/tree", Hidden: []Text{".git"}}
	must(t, errors.Join(os.MkdirAll(tree.Root+"/.git", 0o755), os.Mkdir(dir+"/outside", 0o755), os.Symlink(dir+"/outside", tree.Root+"/link")))
	for _, path := range []string{"../outside/x", dir + "/outside/x", "link/x", "a/../../outside/x", ".git/x", ".GIT/x", "./.git/x", ".git//x", ".git", ".", ""} {
		for _, kind := range []Kind{Folder, Link, ""} {
			made, err := tree.Apply([]Change{{New: Entry{Path: Text(path), Kind: kind, Content: "target"}}}, Store{dir + "/store"})
			if kind != "" && (err == nil || made[0]) {
				t.Errorf("%q was made as %q", path, kind)
			}
		}
	}
	for _, guarded := range []string{dir + "/outside", tree.Root + "/.git"} {
		if entries, err := os.ReadDir(guarded); err != nil || len(entries) > 0 {
			t.Errorf("%s holds %v (%v)", guarded, entries, err)
		}
	}
}

func TestAStoreTakesOnlyWhatMatchesItsSum(t *testing.T) {
	for _, name := range []string{"../escaped", strings.Repeat("0", 64)} {
		dir := t.TempDir()
		var sent bytes.Buffer
		archive := tar.NewWriter(&sent)
		must(t, errors.Join(archive.WriteHeader(&tar.Header{Name: name}), archive.Close()))
		if _ = (Store{dir + "/store"}).Receive(&sent); len(contents(dir)) > 0 {
			t.Errorf("%q was stored", name)
		}
	}
}

func TestListingsSurviveTheWireAndTheDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "listing")
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOf(rapid.Custom(func(t *rapid.T) Entry {
			e := rapid.Make[Entry]().Draw(t, "entry")
			e.Path, e.Kind = Text(rapid.SliceOf(rapid.Byte()).Draw(t, "path")), File
			return e
		})).Draw(t, "entries")
		var arrived []Entry
		wire, err := json.Marshal(entries)
		must(t, errors.Join(err, json.Unmarshal(wire, &arrived), ListingOf(arrived).Save(path)))
		if !maps.Equal(Load(path), ListingOf(entries)) {
			t.Fatalf("got %v", Load(path))
		}
		data, err := os.ReadFile(path)
		must(t, errors.Join(err, os.WriteFile(path, data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")], 0o600)))
		if len(Load(path)) > 0 {
			t.Fatal("half a listing was loaded")
		}
	})
}
