package checkpoint

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filestamp"
)

// cacheName changes with the format.
const cacheName = "last-scan.3"

// A capture is a scan of the place, whose files and commits the store has.
type capture struct {
	State
	// Rules and PositionKey are what the source said before the scan.
	Rules, PositionKey string
	// Began is when the scan did. A stamp from then on proves nothing.
	Began int64
	// Size counts what was stored since the newest checkpoint.
	Size int64

	// Each folder is either among the listings, or has its names in entries and its own stamp in folders.
	listings []listing
	entries  entries
	folders  map[string]filestamp.Stamp
	// changed says that it may differ from the one in the cache.
	changed bool
}

// A listing is one folder as the cache has it. Most folders do not change, and are never taken apart further.
type listing struct {
	// path is empty for the top, and else ends in a slash.
	path  string
	stamp filestamp.Stamp
	// names has a kind, a stamp, a name and a zero byte for each entry.
	names string
}

func cutStamp(text string) (stamp filestamp.Stamp, rest string) {
	var packed [filestamp.Size]byte
	copy(packed[:], text)
	return filestamp.FromBytes(packed), text[filestamp.Size:]
}

func appendStamp(data []byte, stamp filestamp.Stamp) []byte {
	packed := stamp.Bytes()
	return append(data, packed[:]...)
}

// all gives the folder's entries by name. That of a folder ends in a slash.
func (l listing) all() iter.Seq2[string, entry] {
	return func(yield func(string, entry) bool) {
		for rest := l.names; rest != ""; {
			found := entry{kind: kind(rest[0])}
			found.stamp, rest = cutStamp(rest[1:])
			var name string
			if name, rest, _ = strings.Cut(rest, "\x00"); !yield(name, found) {
				return
			}
		}
	}
}

// open moves the listings that are not to stay closed into the entries.
func (c *capture) open(staysClosed func(folder string) bool) {
	var closed []listing
	for _, l := range c.listings {
		if staysClosed(l.path) {
			closed = append(closed, l)
			continue
		}
		for name, found := range l.all() {
			c.entries[l.path+name] = found
		}
	}
	c.listings = closed
}

// parentOf returns the folder that holds a file or folder, in the form of listing.path.
func parentOf(path string) string {
	return path[:strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')+1]
}

// allListings closes the entries too.
func (c *capture) allListings() []listing {
	names := map[string][]byte{}
	for folder := range c.folders {
		names[folder] = nil
	}
	for path, found := range c.entries {
		folder := parentOf(path)
		data := appendStamp(append(names[folder], byte(found.kind)), found.stamp)
		names[folder] = append(append(data, path[len(folder):]...), 0)
	}
	all := slices.Clone(c.listings)
	for folder, data := range names {
		all = append(all, listing{folder, c.folders[folder], string(data)})
	}
	return all
}

// loadCapture returns the last capture. Without a whole one, the next reads every file.
func (s *Store) loadCapture() capture {
	last := capture{entries: entries{}}
	header, rest, _ := strings.Cut(readSummed(filepath.Join(s.dir, cacheName)), "\n")
	if json.Unmarshal([]byte(header), &last) != nil {
		return capture{entries: entries{}}
	}
	for rest != "" {
		var l listing
		l.path, rest, _ = strings.Cut(rest, "\x00")
		l.stamp, rest = cutStamp(rest)
		const lengthSize = 4
		end := lengthSize + binary.LittleEndian.Uint32([]byte(rest[:lengthSize]))
		l.names, rest = rest[lengthSize:end], rest[end:]
		last.listings = append(last.listings, l)
	}
	return last
}

// saveCapture does not wait for the disk, and the objects that it names are there already.
func (s *Store) saveCapture(c capture) error {
	header, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return writeSummed(filepath.Join(s.dir, cacheName), func(w *bufio.Writer) {
		_, _ = w.Write(append(header, '\n'))
		for _, l := range c.allListings() {
			start := appendStamp(append(append(w.AvailableBuffer(), l.path...), 0), l.stamp)
			_, _ = w.Write(binary.LittleEndian.AppendUint32(start, uint32(len(l.names))))
			_, _ = w.WriteString(l.names)
		}
	})
}

func (s *Store) forgetCapture() { _ = os.Remove(filepath.Join(s.dir, cacheName)) }
