// Package checkout makes the source trees that boxes work in, and carries
// their Git work to the user's repository without trusting what a box wrote.
//
// Two rules hold throughout. Git runs only with a Git directory that no box can
// write, and never looks into a nested repository. A box's own Git directory is
// read as plain data, through package filetree.
package checkout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"paddock/internal/box/trash"
	"paddock/internal/sys/filetree"
)

// DirName is the folder of a node that belongs to this package.
const DirName = "git"

const (
	recordVersion = 1
	// largestFile bounds what is read whole from a Git directory.
	largestFile = 1 << 30
)

// A Store is the state folder, ~/.dabs.
type Store struct{ Dir string }

func keyOf(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:6])
}

// cachePath names a file about path that can always be made again.
func (s Store) cachePath(path, kind string) string {
	return filepath.Join(s.Dir, "cache", "git", keyOf(path)+"."+kind)
}

// writeCache replaces a file that other commands may be replacing too.
func writeCache(path string, data []byte) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if file, err := os.CreateTemp(filepath.Dir(path), "new"); err == nil {
		_, err = file.Write(data)
		if file.Close() != nil || err != nil || os.Rename(file.Name(), path) != nil {
			_ = os.Remove(file.Name())
		}
	}
}

// Tidy deletes the caches that are older than the trash keeps anything, or all
// of them.
func (s Store) Tidy(all bool) {
	s.removeSpareTrees()
	caches := filepath.Dir(s.cachePath("", ""))
	entries, _ := os.ReadDir(caches)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && (all || time.Since(info.ModTime()) > trash.Retention) {
			_ = filetree.Remove(filepath.Join(caches, entry.Name()))
		}
	}
}

// spread calls work with each index below count. Every core takes batches of
// them, unless there is only one batch.
func spread(count, batch int, work func(i int)) {
	var next atomic.Int64
	drain := func() {
		for end := 0; end < count; {
			end = int(next.Add(int64(batch)))
			for i := end - batch; i < min(end, count); i++ {
				work(i)
			}
		}
	}
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, (count-1)/batch) {
		group.Go(drain)
	}
	drain()
	group.Wait()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// readLine returns a small trusted file's text, or nothing.
func readLine(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimRight(string(data), "\r\n")
}

// fields splits what git prints under -z.
func fields(output []byte) []string {
	if len(output) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
}

func joinFields(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\x00") + "\x00"
}

// Some lists the first few names for a message.
func Some(names []string) string {
	const most = 8
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Notes are things that the user should hear although nothing failed.
type Notes []string

func (n *Notes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }
