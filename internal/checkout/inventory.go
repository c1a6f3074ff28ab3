package checkout

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/filetree"
	"paddock/internal/portable"
)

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
			case known && entry == nil && portable.Mode(&stat) == dirMode && stat.Uid == owner:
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
