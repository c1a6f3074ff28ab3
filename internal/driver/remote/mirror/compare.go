package mirror

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
)

// A Change replaces Old, as its side listed it, by New. Either may be of no Kind.
type Change struct {
	Old Entry `json:"old,omitzero"`
	New Entry `json:"new"`
	// From is the other side's path for New, where that differs.
	From Text `json:"from,omitempty"`
}

// A Difference lists the changes that would make two sides alike.
type Difference struct {
	Fetch, Send []Change
	// Stuck are the paths with a conflict that only a person can resolve.
	Stuck []string
}

// Compare works out a Difference, and notes in agreed what is alike already. Where both
// sides changed a file, this side's keeps the name and the other's is fetched beside it.
func Compare(agreed, here, there Listing) (diff Difference) {
	all := make(Listing, len(here))
	for _, side := range []Listing{agreed, here, there} {
		for name := range side {
			if !here[name].same(there[name]) || !agreed[name].same(here[name]) {
				all[name] = Entry{}
			}
		}
	}
	stuck, busyHere, busyThere := map[Text]bool{}, busyFolders(all, agreed, here), busyFolders(all, agreed, there)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		was, ours, theirs := agreed[name], here[name], there[name]
		ours.Path, theirs.Path = name, name
		switch {
		case stuck[Text(path.Dir(string(name)))]:
			stuck[name] = true
		case ours.Kind == Unreadable || theirs.Kind == Unreadable:
			stuck[name], diff.Stuck = true, append(diff.Stuck, string(name)+" (not readable)")
		case ours.same(theirs):
			agreed.set(ours)
		case was.Kind == Folder && ((busyHere[name] && theirs.isLeaf()) || (busyThere[name] && ours.isLeaf())):
			stuck[name], diff.Stuck = true, append(diff.Stuck, string(name)+" (a folder on one side only)")
		case ours.same(was), ours.Kind == "" && !theirs.same(was):
			diff.Fetch = append(diff.Fetch, Change{Old: ours, New: theirs})
		case theirs.same(was), theirs.Kind == "":
			diff.Send = append(diff.Send, Change{Old: theirs, New: ours})
		case ours.Kind == Folder || theirs.Kind == Folder:
			stuck[name], diff.Stuck = true, append(diff.Stuck, string(name)+" (a folder on one side only)")
		default:
			sum := sha256.Sum256([]byte(theirs.Content))
			theirs.Path += Text(fmt.Sprintf(".from-box-%x", sum[:3]))
			diff.Fetch = append(diff.Fetch, Change{Old: here[theirs.Path], New: theirs, From: name})
		}
	}
	return diff
}

// Overwrite lists the changes that send a read-only tree. Nothing of there is
// wanted: it only says what each change replaces.
func Overwrite(agreed, here, there Listing) []Change {
	changes := Compare(agreed, here, agreed).Send
	for i, c := range changes {
		changes[i].Old = there[c.New.Path]
	}
	return changes
}

func (e Entry) isLeaf() bool { return e.Kind != "" && e.Kind != Folder }

// busyFolders are those of a side that hold something new, at any depth.
func busyFolders(names, agreed, side Listing) map[Text]bool {
	busy := map[Text]bool{}
	for name := range names {
		if e := side[name]; e.Kind == "" || e.same(agreed[name]) {
			continue
		}
		for dir := Text(path.Dir(string(name))); !busy[dir]; dir = Text(path.Dir(string(dir))) {
			busy[dir] = true
		}
	}
	return busy
}

// Record notes the changes that were made. A file that was fetched beside ours
// is safe, so the next comparison sends ours over it.
func (l Listing) Record(changes []Change, made []bool) {
	for i, change := range changes {
		if i < len(made) && made[i] {
			l.set(change.source())
		}
	}
}

// source is New as the side that has it knows it.
func (c Change) source() Entry {
	if c.From != "" {
		c.New.Path = c.From
	}
	return c.New
}
