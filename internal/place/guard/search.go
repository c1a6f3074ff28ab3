package guard

import (
	"encoding/base64"
	"math"
	"os"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/parallel"
)

// mostSearched bounds the folders that a boot looks at.
const mostSearched = 10_000

// A listing is what a folder held when it last changed.
type listing struct {
	stamp string // in base 64; empty if it is not reliable
	// folders has its subfolders, ".git" for an entry of any type, and "." if
	// Git might take the folder itself for a repository.
	folders []string
}

// FindRepositories lists the folders below source that hold a .git, nearest first, and
// those laid out like a bare repository. It reads only folders that have changed
// since the last search. Dependency and cache folders, and those past
// mostSearched, are entered only if they changed after since, as all that a box
// made did.
func FindRepositories(s gitrepo.Store, source string, since int64) (found, bare []string) {
	cache, started := s.CachePath(source, "folders"), filestamp.Now()
	known, stale := loadListings(cache), false
	var fresh []string // as loadListings reads them
	_ = filetree.Walk(source, func(root *filetree.Dir) error {
		count := 0
		for level := []string{""}; len(level) > 0; {
			listings := make([]listing, len(level))
			parallel.For(len(level), 64, func(i int) {
				listings[i] = list(root, level[i], known[level[i]], count+i >= mostSearched, since, started)
			})
			var next []string
			for i, l := range listings {
				if l.stamp != "" && since == math.MaxInt64 {
					fresh = append(fresh, level[i], l.stamp, strings.Join(l.folders, "/"))
					stale = stale || l.stamp != known[level[i]].stamp
				}
				for _, name := range l.folders {
					switch name {
					case ".git":
						found = append(found, strings.TrimSuffix(level[i], "/"))
					case ".":
						bare = append(bare, level[i]+name)
					default:
						next = append(next, level[i]+name+"/")
					}
				}
			}
			count, level = count+len(level), next
		}
		return nil
	})
	// A handful of folders is read faster than a cache is written.
	if stale && len(fresh)/3 > 4 {
		_ = filestamp.WriteCache(cache, []byte(git.JoinFields(fresh)))
	}
	return found, bare
}

// list reads one folder, unless known is still valid. Its path is empty or ends in a slash.
func list(root *filetree.Dir, path string, known listing, pastLimit bool, since, started int64) listing {
	name := strings.TrimSuffix(path, "/")
	bulky := pastLimit || name == "node_modules" || strings.HasSuffix(name, "/node_modules")
	if bulky && since == math.MaxInt64 {
		return listing{}
	}
	stat, err := root.Stat(name)
	stamp := filestamp.Of(&stat)
	if err != nil || (bulky && !stamp.ChangedSince(since)) {
		return listing{}
	}
	var l listing
	if stamp.Reliable(started) {
		packed := stamp.Bytes()
		l.stamp = base64.RawStdEncoding.EncodeToString(packed[:])
	}
	if l.stamp != "" && l.stamp == known.stamp {
		return known
	}
	dir, err := root.Sub("./" + path)
	if err != nil {
		return listing{}
	}
	defer dir.Close()
	entries, _ := dir.Read()
	has := func(name string) bool { return filetree.HasEntry(entries, name) }
	if has("HEAD") && (has("refs") || has("commondir")) {
		l.folders = append(l.folders, ".")
	}
	isCache := !stamp.ChangedSince(since) && has("CACHEDIR.TAG")
	for _, entry := range entries {
		if entry.Name == ".git" || (entry.IsDir && !isCache) {
			l.folders = append(l.folders, entry.Name)
		}
	}
	return l
}

// Listings are stored as three fields each: path, stamp and folders.
func loadListings(path string) map[string]listing {
	data, _ := os.ReadFile(path)
	all := git.SplitFields(data)
	listings := make(map[string]listing, len(all)/3)
	for ; len(all) >= 3; all = all[3:] {
		listings[all[0]] = listing{all[1], strings.FieldsFunc(all[2], func(r rune) bool { return r == '/' })}
	}
	return listings
}
