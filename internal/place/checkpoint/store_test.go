package checkpoint

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, text string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", text, err, output)
	}
	return string(output)
}

// newPlace makes a worktree or a copy of a new repository, which it returns too.
func newPlace(t *testing.T, kind, hash string) (made place.Derived, origin string) {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("HOME", top)
	shell(t, top, `git config --global user.name Test; git config --global user.email test@example.invalid
		git init -q --object-format=`+hash+` origin; cd origin; mkdir b; echo 1 >a; echo 2 >b/a; git add .; git commit -qm first`)
	store, origin := gitrepo.Store{Dir: filepath.Join(top, "state")}, filepath.Join(top, "origin")
	var planned place.Planned
	if kind == "copy" {
		planned, err = dircopy.Plan(store, origin, "", nil)
	} else {
		planned, err = worktree.Plan(t.Context(), store, origin)
	}
	must(t, err)
	_, err = planned.Make(t.Context(), place.Layout{Node: "t", Dir: filepath.Join(top, "records"), Path: filepath.Join(top, "tree"), Branch: "dabs/t"})
	must(t, err)
	return planned.(place.Derived), origin
}

// contents describes each file and link of a tree.
func contents(t *testing.T, tree string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			found[path], err = os.Readlink(path)
			return err
		case entry.IsDir():
			return nil
		}
		info, err := entry.Info()
		must(t, err)
		text, err := os.ReadFile(path)
		found[path] = fmt.Sprintf("%o %s", info.Mode()&0o100, text)
		return err
	}))
	return found
}

// disturb makes one random change. The few names make files, links and folders take each other's places.
func disturb(t *testing.T, random *rand.Rand, tree string) {
	t.Helper()
	names := []string{"a", "b", ":c \"\\\n\xff"}
	path := tree
	for range random.IntN(3) {
		path = filepath.Join(path, names[random.IntN(len(names))])
		if info, err := os.Lstat(path); err != nil || !info.IsDir() {
			must(t, os.RemoveAll(path))
			must(t, os.Mkdir(path, 0o755))
		}
	}
	rules := filepath.Join(path, ".gitignore")
	path = filepath.Join(path, names[random.IntN(len(names))])
	text := fmt.Appendf(nil, "%d\r\n", random.IntN(10))
	switch what := random.IntN(8); what {
	case 0:
		shell(t, tree, "git add -A; git commit -q --allow-empty -m more")
	case 1:
		must(t, os.WriteFile(rules, append([]byte("unused"), text...), 0o644))
	case 2:
		// In place, at the same size and often within one tick of the clock.
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			must(t, os.WriteFile(path, text, 0o644))
		}
	default:
		must(t, os.RemoveAll(path))
		if what == 3 {
			must(t, os.Symlink("../nowhere", path))
		} else if what > 4 {
			must(t, os.WriteFile(path, text, []fs.FileMode{0o644, 0o755}[what%2]))
		}
	}
}

// TestRewindGivesBackWhatWasSaved compares each rewind with a plain reading of the tree at the time of the save.
func TestRewindGivesBackWhatWasSaved(t *testing.T) {
	for seed, c := range [][2]string{{"worktree", "sha1"}, {"worktree", "sha256"}, {"copy", "sha1"}} {
		t.Run(c[0]+"-"+c[1], func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			p, origin := newPlace(t, c[0], c[1])
			tree := p.Info().Path
			read := func() map[string]string {
				all := contents(t, tree)
				all["HEAD"] = shell(t, tree, "git rev-parse HEAD")
				return all
			}
			saved, ids := map[string]map[string]string{firstID: read()}, []string{firstID}
			for round := range 18 {
				for range 1 + random.IntN(4) {
					disturb(t, random, tree)
				}
				if round%4 != 0 {
					time.Sleep(12 * time.Millisecond) // so that the next save may pass over what this one has seen
				}
				store, err := Open(p, "t", time.Now())
				must(t, err)
				made, err := store.Save(t.Context(), "test")
				must(t, err)
				saved[made.ID], ids = read(), append(ids, made.ID)
				if round%8 == 7 {
					must(t, store.repack(t.Context()))
					shell(t, origin, "git reflog expire --expire=now --all; git gc -q --prune=now")
				}
				if round%3 != 2 {
					continue
				}
				id := ids[random.IntN(len(ids))]
				_, err = store.Rewind(t.Context(), id)
				must(t, err)
				if got := read(); !maps.Equal(got, saved[id]) {
					t.Fatalf("round %d: checkpoint %s had\n%q\nand the rewind gave\n%q", round, id, saved[id], got)
				}
			}
		})
	}
}

// An unchanged place adds no checkpoint, and needs no Git for that.
func TestUnchangedRunsNoGit(t *testing.T) {
	p, _ := newPlace(t, "worktree", "sha1")
	shell(t, p.Info().Path, "echo new >new; echo out >.gitignore; mkdir out; echo x >out/x")
	store, err := Open(p, "t", time.Now())
	must(t, err)
	time.Sleep(50 * time.Millisecond) // a stamp from the same tick of the clock proves nothing
	first, err := store.Save(t.Context(), "test")
	must(t, err)
	t.Setenv("PATH", "")
	must(t, os.WriteFile(filepath.Join(p.Info().Path, "out", "y"), nil, 0o644))
	second, err := store.Save(t.Context(), "test")
	must(t, err)
	if second.ID != first.ID {
		t.Errorf("checkpoint %s followed %s", second.ID, first.ID)
	}
}

// A file that a box writes between the checkpoint and its turn in the rewind is in no checkpoint, so it stays.
func TestWriteDuringRewindIsKept(t *testing.T) {
	p, _ := newPlace(t, "worktree", "sha1")
	tree := p.Info().Path
	shell(t, tree, "echo edited >a; echo edited >b/a")
	store, err := Open(p, "t", time.Now())
	must(t, err)
	now, err := store.captureToCompare(t.Context())
	must(t, err)
	err = store.withReader(func(r gitrepo.Scratch, scratch string) error {
		_, u, err := store.prepareRewind(t.Context(), store, r, scratch, now, store.log.Checkpoints[0])
		must(t, err)
		shell(t, tree, "echo meanwhile >b/a")
		_, err = store.change(t.Context(), u)
		return err
	})
	if err == nil || !strings.HasSuffix(err.Error(), "stay as they are: b/a") {
		t.Errorf("the rewind gave: %v", err)
	}
	if got := shell(t, tree, "cat a b/a; ls -A b"); got != "1\nmeanwhile\na\n" {
		t.Errorf("the files are %q", got)
	}
}

func TestLostFloorIsExplained(t *testing.T) {
	p, origin := newPlace(t, "worktree", "sha1")
	store, err := Open(p, "t", time.Now())
	must(t, err)
	_, err = store.Save(t.Context(), "test")
	must(t, err)
	shell(t, p.Info().Path, "git commit -q --amend -m rewritten")
	shell(t, origin, "git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now")
	if _, err := store.Rewind(t.Context(), firstID); err == nil || !strings.Contains(err.Error(), "which your repository no longer has") {
		t.Errorf("the rewind gave: %v", err)
	}
}

// A cache that a power cut has torn costs only time.
func TestTornCacheIsNotBelieved(t *testing.T) {
	p, _ := newPlace(t, "worktree", "sha1")
	shell(t, p.Info().Path, "echo new >new; rm a")
	store, err := Open(p, "t", time.Now())
	must(t, err)
	first, err := store.Save(t.Context(), "test")
	must(t, err)
	path := filepath.Join(store.dir, cacheName)
	whole, err := os.ReadFile(path)
	must(t, err)
	for _, torn := range [][]byte{nil, whole[:len(whole)-9], append(whole[:len(whole)/2:len(whole)/2], make([]byte, len(whole)/2)...)} {
		must(t, os.WriteFile(path, torn, 0o600))
		again, err := store.Save(t.Context(), "test")
		must(t, err)
		if again.ID != first.ID {
			t.Errorf("with %d bytes of the cache, checkpoint %s followed %s", len(torn), again.ID, first.ID)
		}
	}
}
