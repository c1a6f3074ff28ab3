package checkout

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/filetree"
	"paddock/internal/git"
	"paddock/internal/state"
)

// A spare is a cleaned tree that an earlier worktree gave back, with its
// baseline and terms. Bringing it up to date beats writing every file.
const (
	sparesName = "spares"
	treeName   = "tree"
	termsName  = "terms"
)

func (s Store) sparePath(common string) string {
	return filepath.Join(s.Dir, sparesName, keyOf(common))
}

// terms sums up what, besides a commit, decides the bytes of a checkout.
func (r repo) terms(dirMode uint32) string {
	terms := fmt.Sprint(dirMode, stampOf(filepath.Join(r.Common, "info", "attributes"), filepath.Join(configHome(), "git", "attributes")))
	for _, v := range r.settings.Values {
		if strings.HasPrefix(v.Key, "core.") || strings.HasPrefix(v.Key, "filter.") {
			terms += v.Key + "=" + v.Value + "\n"
		}
	}
	return keyOf(terms)
}

// populate writes the files of Start at tree, and their index as the baseline.
func (w *Worktree) populate(ctx context.Context, parent repo, tree string) (notes Notes, err error) {
	baseline := w.path(baselineName)
	_ = os.Remove(baseline)
	var stat unix.Stat_t
	if err := errors.Join(os.MkdirAll(tree, 0o777), unix.Stat(tree, &stat)); err != nil || w.Start == "" {
		return nil, err
	}
	w.DirMode, w.Terms = stat.Mode, parent.terms(stat.Mode)
	reused, err := w.takeSpare(tree, parent.settings.hashSize())
	if err != nil {
		return nil, err
	}
	g := repo{location{tree, w.Common, w.Common}, parent.settings}.git().WithEnv("GIT_INDEX_FILE=" + baseline)
	complete, err := checkOut(ctx, g, w.Start)
	if err == nil && reused != nil {
		// Files that did not change were written under the old attributes.
		if now, _ := readIndex(baseline, reused.hashSize); slices.ContainsFunc(restagings(*reused, now.index), func(change restaging) bool {
			return filepath.Base(change.path) == ".gitattributes"
		}) {
			_ = os.Remove(baseline)
			complete, err = checkOut(ctx, g, w.Start)
		}
	}
	if err == nil && !complete {
		w.Terms = ""
		notes.add("some Git LFS files are not in the local store and are left as pointers: run git lfs pull in %s", w.Tree)
	}
	return notes, err
}

// checkOut writes a commit's files on every core. Git LFS gets only the local
// store, and checkOut reports whether that had everything.
func checkOut(ctx context.Context, g git.Repo, commit string) (complete bool, err error) {
	var stderr strings.Builder
	cmd := g.WithConfig(fmt.Sprint("checkout.workers=", runtime.GOMAXPROCS(0)), "checkout.thresholdForParallelism=400",
		"core.sparseCheckout=false", "index.sparse=false", "lfs.url=file:///dev/null", "lfs.skipdownloaderrors=true",
	).Command(ctx, "read-tree", "--reset", "-u", commit)
	cmd.Stderr = &stderr
	// Left running, it would refill a folder that the next command has cleared away.
	cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if err := cmd.Run(); err != nil {
		first, _, _ := strings.Cut(stderr.String(), "\n")
		var disk unix.Statfs_t
		if unix.Statfs(g.Dir, &disk) == nil && (disk.Bavail*uint64(disk.Bsize) < 1<<20 || (disk.Files > 0 && disk.Ffree == 0)) {
			first = "no space left on device"
		}
		return false, cmp.Or(ctx.Err(), fmt.Errorf("check out %s: %s", g.Dir, cmp.Or(first, err.Error())))
	}
	return !strings.Contains(stderr.String(), "Error downloading object"), nil
}

// takeSpare moves the repository's spare, if it fits, into the empty tree.
func (w *Worktree) takeSpare(tree string, hashSize int) (*index, error) {
	spare := w.path("spare")
	if os.Rename(w.store.sparePath(w.Common), spare) != nil {
		return nil, nil
	}
	defer discard(spare)
	file, err := readIndex(filepath.Join(spare, baselineName), hashSize)
	if err != nil || readLine(filepath.Join(spare, termsName)) != w.Terms {
		return nil, nil
	}
	// Some program of the user's may have had a folder of it open.
	found, err := takeInventory(filepath.Join(spare, treeName), file, w.DirMode)
	if err != nil || removeEach(filepath.Join(spare, treeName), found.foreign) != nil || unix.Rename(filepath.Join(spare, treeName), tree) != nil {
		return nil, nil
	}
	return &file.index, writeIndex(w.path(baselineName), file.data, soon())
}

// giveSpare offers a tree that holds nothing but its baseline, and deletes it
// if the repository has a spare already.
func (w *Worktree) giveSpare(husk string) error {
	target, spare := w.store.sparePath(w.Common), w.path("spare")
	wanted := w.Terms != "" && !exists(target)
	// The top folder stays behind: a shell that is still in it must not find itself in another worktree.
	if wanted && filetree.Between(husk, filepath.Join(spare, treeName), func(from, to *filetree.Dir) error {
		entries, err := from.Read()
		for _, entry := range entries {
			if entry.IsDir {
				err = errors.Join(err, from.Rename(entry.Name, to, entry.Name))
			}
		}
		return errors.Join(err, unix.Chmod(filepath.Join(spare, treeName), w.DirMode&^unix.S_IFMT),
			os.Rename(w.path(baselineName), filepath.Join(spare, baselineName)),
			os.WriteFile(filepath.Join(spare, termsName), []byte(w.Terms), 0o600), os.MkdirAll(filepath.Dir(target), state.DirMode))
	}) == nil {
		_ = unix.Rename(spare, target)
	}
	return errors.Join(filetree.Remove(spare), filetree.Remove(husk), filetree.Remove(w.path(baselineName)))
}

// An inventory is how a tree differs from its baseline. Git's view plays no
// part in it: filters, ignore rules and flags all hide bytes from git status.
type inventory struct {
	foreign []string // files and whole folders that the baseline cannot give back
	missing []string // paths of the baseline that are gone or foreign
}

func (w *Worktree) inventory(tree string, hashSize int) (inventory, error) {
	baseline, err := readIndex(w.path(baselineName), hashSize)
	if err != nil {
		return inventory{}, err
	}
	return takeInventory(tree, baseline, w.DirMode)
}

func takeInventory(tree string, baseline indexFile, dirMode uint32) (found inventory, err error) {
	// What each folder should hold; a nil entry is a subfolder.
	expected := map[string]map[string]*indexEntry{"": {}}
	var expect func(path string, entry *indexEntry)
	expect = func(path string, entry *indexEntry) {
		folder, name := filepath.Split(path)
		if expected[folder] == nil {
			expected[folder] = map[string]*indexEntry{}
			expect(folder[:len(folder)-1], nil)
		}
		expected[folder][name] = entry
	}
	for i, entry := range baseline.entries {
		if entry.mode() == gitlinkMode {
			expect(string(entry.path), nil)
		} else {
			expect(string(entry.path), &baseline.entries[i])
		}
	}
	var mutex sync.Mutex
	var visit func(*filetree.Dir) error
	owner := uint32(os.Geteuid())
	visit = func(dir *filetree.Dir) error {
		entries, err := dir.Read()
		unseen := expected[dir.Path]
		var folders, foreign []string
		for _, e := range entries {
			entry, known := unseen[e.Name]
			var stat unix.Stat_t
			if known {
				stat, _ = dir.Stat(e.Name)
			}
			switch {
			case known && entry == nil && stat.Mode == dirMode && stat.Uid == owner:
				folders = append(folders, e.Name)
			case known && entry != nil && entry.matches(&stat) && (changedBy(&stat) < baseline.modified.Nano() || entry.hashes(dir, e.Name, stat.Size)):
			case dir.Path == "" && e.Name == ".git" && !e.IsDir:
			default:
				foreign = append(foreign, dir.Path+e.Name)
				continue
			}
			delete(unseen, e.Name)
		}
		mutex.Lock()
		found.foreign = append(found.foreign, foreign...)
		for name := range unseen {
			found.missing = append(found.missing, dir.Path+name)
		}
		mutex.Unlock()
		return errors.Join(err, dir.Each(folders, visit))
	}
	err = filetree.Walk(tree, visit)
	return found, err
}

// hashes reports whether a file's bytes are exactly the entry's blob.
func (e indexEntry) hashes(dir *filetree.Dir, name string, size int64) bool {
	file, err := dir.OpenFile(name)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := newHash(len(e.fixed) - idAt)
	fmt.Fprintf(sum, "blob %d\x00", size)
	_, err = io.Copy(sum, file)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == e.id()
}

func removeEach(tree string, paths []string) error {
	return filetree.Walk(tree, func(root *filetree.Dir) error {
		for _, path := range paths {
			if err := root.At(path, (*filetree.Dir).Remove); err != nil && !filetree.Absent(err) {
				return err
			}
		}
		return nil
	})
}

// carryEach calls carry for each path, with its folder in both trees.
func carryEach(source, target string, paths []string, carry func(from *filetree.Dir, name string, to *filetree.Dir) error) error {
	if len(paths) == 0 {
		return nil
	}
	return filetree.Between(source, target, func(from, to *filetree.Dir) error {
		for _, path := range paths {
			if err := from.At(path, func(from *filetree.Dir, name string) error {
				return to.MakeAt(path, func(to *filetree.Dir, _ string) error { return carry(from, name, to) })
			}); err != nil {
				return err
			}
		}
		return nil
	})
}

func copyEach(ctx context.Context, source, target string, paths []string) error {
	return carryEach(source, target, paths, func(from *filetree.Dir, name string, to *filetree.Dir) error {
		return filetree.Copier{}.Entry(ctx, from, name, to, name)
	})
}

// addIncluded copies the untracked files that .worktreeinclude lists.
func (w *Worktree) addIncluded(ctx context.Context, parent repo) error {
	list := filepath.Join(parent.Tree, ".worktreeinclude")
	if !exists(list) {
		return nil
	}
	output, err := parent.git().Output(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-from="+list)
	if err != nil {
		return err
	}
	paths := slices.DeleteFunc(fields(bytes.ReplaceAll(output, []byte("/\x00"), []byte{0})), func(path string) bool {
		return exists(filepath.Join(w.Tree, path)) || exists(filepath.Join(parent.Tree, path, ".git"))
	})
	return copyEach(ctx, parent.Tree, w.Tree, paths)
}
