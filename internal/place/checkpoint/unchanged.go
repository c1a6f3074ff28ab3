package checkpoint

import (
	"cmp"
	"strings"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/parallel"
)

// unchangedFolders returns those in and below which all is as a capture found it. It
// reads no folder, and takes one system call for each file.
func unchangedFolders(root *filetree.Dir, last capture) map[string]bool {
	same := make([]bool, len(last.listings))
	parallel.For(len(last.listings), 16, func(i int) {
		l := last.listings[i]
		_ = root.Peek(cmp.Or(strings.TrimSuffix(l.path, "/"), "."), func(dir *filetree.Dir) { same[i] = isUnchanged(dir, l, last.Began) })
	})
	unchanged := make(map[string]bool, len(same))
	for _, l := range last.listings {
		unchanged[l.path] = true
	}
	for i, l := range last.listings {
		if same[i] {
			continue
		}
		for folder := l.path; folder != ""; folder = parentOf(folder) {
			delete(unchanged, folder)
		}
		delete(unchanged, "")
	}
	return unchanged
}

func isUnchanged(dir *filetree.Dir, l listing, since int64) bool {
	has := func(name string, stamp filestamp.Stamp) bool {
		stat, found := dir.QuickStat(name)
		return found && filestamp.Of(&stat) == stamp && stamp.Reliable(since)
	}
	if !has("", l.stamp) {
		return false
	}
	for name, found := range l.all() {
		// Those two can end with no sign in this folder.
		if found.kind == nested || found.kind == unreadable {
			return false
		}
		// Folders have listings of their own, and of an ignored file only the name counts.
		if found.stamp != (filestamp.Stamp{}) && !has(name, found.stamp) {
			return false
		}
	}
	return true
}
