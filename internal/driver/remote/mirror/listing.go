// Package mirror keeps two copies of a file tree alike. Each side is compared
// with what both had when they last agreed, so a transfer that is cut short is
// simply repeated, and a change on one side never overwrites one on the other.
//
// A listing may come from a machine that a box controls. No path in it leads
// out of the tree, through a link, or into what the tree hides.
package mirror

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/tarball"
	"paddock/internal/sys/wire"
)

// Text is a path or a link's target, which need not be UTF-8.
type Text = wire.Text

// A Kind is what stands at a path. The zero Kind is nothing.
type Kind string

// Sockets, pipes and devices are not mirrored.
const (
	File       Kind = "f"
	Folder     Kind = "d"
	Link       Kind = "l"
	Unreadable Kind = "?"
)

// An Entry is one path of a tree.
type Entry struct {
	Path     Text        `json:"p"`
	Kind     Kind        `json:"k,omitempty"`
	Mode     fs.FileMode `json:"m,omitempty"`
	Content  Text        `json:"c,omitempty"` // a file's sum, or where a link leads
	Size     int64       `json:"s,omitempty"`
	Modified int64       `json:"t,omitempty"`
	// Changed means something only on the machine that listed the entry.
	Changed int64 `json:"x,omitempty"`
	// Recent says that a further change might not show in Changed.
	Recent bool `json:"r,omitempty"`
}

func (e Entry) same(other Entry) bool {
	return e.Kind == other.Kind && e.Mode == other.Mode && e.Content == other.Content
}

func (e Entry) describes(stat *unix.Stat_t) bool {
	return e.Size == stat.Size && e.Modified == stat.Mtim.Nano() && e.Changed == stat.Ctim.Nano()
}

// A Listing is a tree's entries by path.
type Listing map[Text]Entry

func ListingOf(entries []Entry) Listing {
	listing := make(Listing, len(entries))
	for _, e := range entries {
		listing[e.Path] = e
	}
	return listing
}

// Entries lists parents before their children.
func (l Listing) Entries() []Entry {
	entries := make([]Entry, 0, len(l))
	for _, name := range slices.Sorted(maps.Keys(l)) {
		entries = append(entries, l[name])
	}
	return entries
}

// IsLike reports whether two trees have the same paths, modes and content.
func (l Listing) IsLike(other Listing) bool { return maps.EqualFunc(l, other, Entry.same) }

// Digest is equal for trees that are alike.
func (l Listing) Digest() string {
	// The sums are combined in any order, which spares a sort. That is easy to forge,
	// but the side that computes it could as well lie about its listing.
	var total [sha256.Size]byte
	var text []byte
	for _, e := range l {
		text = append(append(append(append(text[:0], e.Path...), 0), e.Kind...), e.Content...)
		sum := sha256.Sum256(binary.BigEndian.AppendUint32(text, uint32(e.Mode)))
		subtle.XORBytes(total[:], total[:], sum[:])
	}
	return hex.EncodeToString(total[:])
}

func (l Listing) set(e Entry) {
	l[e.Path] = e
	if e.Kind == "" {
		delete(l, e.Path)
	}
}

// A Tree is one side of a mirror.
type Tree struct {
	Root string `json:"-"`
	// Hidden are the paths that other mounts cover. They are neither read nor written.
	Hidden []Text `json:"hidden,omitempty"`
	// ReadOnly trees travel one way. Their files, often large packs of Git's, are
	// named without being read, and are shared between copies.
	ReadOnly bool `json:"readOnly,omitempty"`
}

// hides ignores case, as some filesystems do.
func (t Tree) hides(name string) bool {
	return slices.ContainsFunc(t.Hidden, func(hidden Text) bool {
		return len(name) >= len(hidden) && strings.EqualFold(name[:len(hidden)], string(hidden)) &&
			(len(name) == len(hidden) || name[len(hidden)] == '/')
	})
}

// List reads the tree. Files that are as an earlier listing has them are not read again.
func (t Tree) List(earlier Listing) (Listing, error) {
	listing, started := make(Listing, len(earlier)), filestamp.Now()
	var adding sync.Mutex
	err := filetree.Descend(t.Root, func(dir *filetree.Dir, found filetree.Entry) (enter bool, _ error) {
		name := dir.Path + found.Name
		if t.hides(name) || strings.HasPrefix(found.Name, tarball.PendingPrefix) {
			return false, nil
		}
		e := t.describe(dir, found.Name, earlier[Text(name)], started)
		adding.Lock()
		defer adding.Unlock()
		listing.set(e)
		return e.Kind == Folder, nil
	})
	return listing, err
}

func (t Tree) describe(dir *filetree.Dir, name string, earlier Entry, started int64) Entry {
	e := Entry{Path: Text(dir.Path + name)}
	stat, err := dir.Stat(name)
	if !filetree.IsDir(&stat) {
		e.Size, e.Modified, e.Changed = stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()
	}
	switch {
	case err != nil:
	case filetree.IsDir(&stat):
		var sub *filetree.Dir
		if sub, err = dir.Sub(name); err == nil {
			sub.Close()
		}
		e.Kind = Folder
	case filetree.IsLink(&stat):
		var target string
		target, err = dir.Readlink(name)
		e.Kind, e.Content = Link, Text(target)
	case !filetree.IsRegular(&stat):
	case earlier.Kind == File && earlier.describes(&stat) && !earlier.Recent:
		return earlier
	default:
		e.Kind, e.Mode = File, fs.FileMode(stat.Mode).Perm()
		e.Recent = !filestamp.Of(&stat).Reliable(started)
		e.Content = earlier.Content
		if earlier.Changed != justWritten || earlier.Size != e.Size {
			e.Content, err = t.sum(dir, name, e)
		}
	}
	if filetree.Absent(err) {
		return Entry{Path: e.Path}
	} else if err != nil {
		return Entry{Path: e.Path, Kind: Unreadable}
	}
	return e
}

// unhashedMark starts the sums that are made from a file's name and times, not from its content.
const unhashedMark = "n"

func (t Tree) sum(dir *filetree.Dir, name string, e Entry) (Text, error) {
	sum := sha256.New()
	if t.ReadOnly {
		// Git names objects and packs by their content, and touches them when it meets them again.
		if isObject := strings.HasPrefix(name, "pack-") || (len(name) >= 38 && isHex(name)); isObject {
			e.Changed = 0
		}
		fmt.Fprintf(sum, "%s\x00%d %d %d", path.Join(t.Root, string(e.Path)), e.Size, e.Mode, e.Changed)
		return Text(unhashedMark + hex.EncodeToString(sum.Sum(nil))), nil
	}
	file, err := dir.OpenFile(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = io.Copy(sum, io.LimitReader(file, e.Size))
	return Text(hex.EncodeToString(sum.Sum(nil))), err
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
