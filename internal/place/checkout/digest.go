package checkout

import (
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
)

// A digest sums up the change times in a tree. No program can set those, and a
// folder's moves whenever an entry comes or goes.
type digest struct {
	sum    uint64
	newest int64
	// names has two fields for each folder: its path, and its files with a slash after each.
	names []byte
}

func termOf(stat *unix.Stat_t) uint64 { return uint64(stat.Ctim.Nano()) * (2*stat.Ino + 1) }

// digestOf reads the tree below a folder of root, but for .git and what is ignored.
func digestOf(root, folder string, ignored []string) (d digest) {
	skip := map[string]bool{}
	for _, path := range ignored {
		if !strings.HasSuffix(path, ".gitignore") {
			skip[strings.TrimSuffix(path, "/")] = true
		}
	}
	var mutex sync.Mutex
	var visit func(*filetree.Dir) error
	visit = func(dir *filetree.Dir) error {
		entries, _ := dir.Read()
		own := digest{names: []byte("./" + dir.Path + "\x00")}
		var folders []string
		for _, entry := range append(entries, filetree.Entry{}) {
			switch {
			case entry.Name == ".git", len(skip) > 0 && skip[dir.Path+entry.Name]:
			case entry.IsDir:
				folders = append(folders, entry.Name)
			default:
				stat, _ := dir.Stat(entry.Name)
				own.sum, own.newest = own.sum+termOf(&stat), max(own.newest, changedBy(&stat))
				own.names = append(append(own.names, entry.Name...), '/')
			}
		}
		mutex.Lock()
		d = digest{d.sum + own.sum, max(d.newest, own.newest), append(append(d.names, own.names...), 0)}
		mutex.Unlock()
		return dir.Each(folders, visit)
	}
	// What we cannot read, git cannot either.
	_ = filetree.Walk(root, func(top *filetree.Dir) error { return top.Each([]string{folder}, visit) })
	return d
}

// holds reports whether the tree is as it was. That takes no reading of folders.
func (d digest) holds(root string) bool {
	var sum atomic.Uint64
	all := fields(d.names)
	return filetree.Walk(root, func(top *filetree.Dir) error {
		spread(len(all)/2, 16, func(i int) {
			dir, err := top.Sub(all[2*i])
			if err != nil {
				return
			}
			defer dir.Close()
			var own uint64
			for name := range strings.SplitSeq(strings.TrimSuffix(all[2*i+1], "/"), "/") {
				stat, _ := dir.Stat(name)
				own += termOf(&stat)
			}
			sum.Add(own)
		})
		return nil
	}) == nil && sum.Load() == d.sum
}
