package checkout

import (
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/sys/filetree"
)

// mostSurveyed bounds the folders that a boot looks at.
const mostSurveyed = 10_000

// A listing is what a folder held when it last changed.
type listing struct {
	changed int64
	// folders has its subfolders, ".git" for an entry of any type, and "." if
	// Git might take the folder itself for a repository.
	folders []string
}

// survey lists the folders below source that hold a .git, nearest first, and
// those laid out like a bare repository. It reads only folders that have changed
// since the last survey. Dependency and cache folders, and those past
// mostSurveyed, are entered only if they changed after since, as all that a box
// made did.
func (s Store) survey(source string, since int64) (found, bare []string) {
	cache, started := s.cachePath(source, "folders"), fileClock()
	known, stale := loadListings(cache), false
	var fresh []pathListing
	_ = filetree.Walk(source, func(root *filetree.Dir) error {
		count := 0
		for level := []string{""}; len(level) > 0; {
			listings := make([]listing, len(level))
			spread(len(level), 64, func(i int) {
				listings[i] = list(root, level[i], known[level[i]], count+i >= mostSurveyed, since)
			})
			var next []string
			for i, l := range listings {
				if l.changed != 0 && l.changed < started && since == math.MaxInt64 {
					fresh, stale = append(fresh, pathListing{level[i], l}), stale || l.changed != known[level[i]].changed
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
	if stale && len(fresh) > 4 {
		writeCache(cache, encodeListings(fresh))
	}
	return found, bare
}

// list takes a path that is empty or ends in a slash.
func list(root *filetree.Dir, path string, known listing, pastLimit bool, since int64) listing {
	name := strings.TrimSuffix(path, "/")
	bulky := pastLimit || name == "node_modules" || strings.HasSuffix(name, "/node_modules")
	if bulky && since == math.MaxInt64 {
		return listing{}
	}
	stat, err := root.Stat(name)
	l := listing{changed: changedBy(&stat)}
	if err != nil || (bulky && l.changed < since) {
		return listing{}
	} else if l.changed == known.changed {
		return known
	}
	dir, err := root.Sub("./" + path)
	if err != nil {
		return listing{}
	}
	defer dir.Close()
	entries, _ := dir.Read()
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e filetree.Entry) bool { return e.Name == name })
	}
	if has("HEAD") && (has("refs") || has("commondir")) {
		l.folders = append(l.folders, ".")
	}
	isCache := l.changed < since && has("CACHEDIR.TAG")
	for _, entry := range entries {
		if entry.Name == ".git" || (entry.IsDir && !isCache) {
			l.folders = append(l.folders, entry.Name)
		}
	}
	return l
}

// Listings are stored as three fields each: path, time and folders.
func loadListings(path string) map[string]listing {
	data, _ := os.ReadFile(path)
	all := fields(data)
	listings := make(map[string]listing, len(all)/3)
	for ; len(all) >= 3; all = all[3:] {
		changed, _ := strconv.ParseInt(all[1], 36, 64)
		listings[all[0]] = listing{changed, strings.FieldsFunc(all[2], func(r rune) bool { return r == '/' })}
	}
	return listings
}

type pathListing struct {
	path string
	listing
}

func encodeListings(listings []pathListing) (data []byte) {
	for _, l := range listings {
		data = append(data, joinFields([]string{l.path, strconv.FormatInt(l.changed, 36), strings.Join(l.folders, "/")})...)
	}
	return data
}
