package gitindex

import (
	"bytes"
	"slices"
)

// A Change is the entries that one path now has: none if it was removed,
// several in a conflict.
type Change struct {
	Path    string
	Entries []Entry
}

// Compare lists the paths at which two indexes would commit different things. It
// ignores stat data, flags and caches, with which a box could hide a change.
func Compare(old, current Index) (changes []Change) {
	announced := func(e Entry) bool { return e.extended&intentToAdd != 0 }
	before, after := slices.DeleteFunc(slices.Clone(old.Entries), announced), slices.DeleteFunc(slices.Clone(current.Entries), announced)
	take := func(entries *[]Entry, path []byte) []Entry {
		n := 0
		for n < len(*entries) && bytes.Equal((*entries)[n].Path, path) {
			n++
		}
		taken := (*entries)[:n]
		*entries = (*entries)[n:]
		return taken
	}
	for len(before)+len(after) > 0 {
		next := before
		if len(before) == 0 || (len(after) > 0 && bytes.Compare(after[0].Path, before[0].Path) < 0) {
			next = after
		}
		path := next[0].Path
		if was, is := take(&before, path), take(&after, path); !slices.EqualFunc(was, is, func(a, b Entry) bool {
			return a.Mode() == b.Mode() && a.Stage() == b.Stage() && bytes.Equal(a.fixed[idAt:], b.fixed[idAt:])
		}) {
			changes = append(changes, Change{string(path), is})
		}
	}
	return changes
}
