package mirror

import (
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"maps"
	"math"
	"os"
	"strings"

	"paddock/internal/sys/state"
)

// A saved listing is this header, the entries and a checksum. Every command on a
// server reads several, and JSON would take longer than listing the tree afresh.
const savedHeader = "dabs listing 1\n"

// Save replaces the file at path, without waiting for the disk.
func (l Listing) Save(path string) error {
	data := append(make([]byte, 0, 160*len(l)), savedHeader...)
	for _, e := range l {
		var recent int64
		if e.Recent {
			recent = 1
		}
		for _, number := range []int64{int64(len(e.Path)), int64(len(e.Kind)), int64(len(e.Content)), int64(e.Mode), e.Size, e.Modified, e.Changed, recent} {
			data = binary.AppendVarint(data, number)
		}
		data = append(append(append(data, e.Path...), e.Kind...), e.Content...)
	}
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	return state.WriteFileUnsynced(path, data)
}

// Load gives an empty listing for a missing or damaged one. That is safe: with
// nothing agreed, a comparison deletes nothing, and keeps both of two files that differ.
func Load(path string) Listing {
	data, _ := os.ReadFile(path)
	end := len(data) - crc32.Size
	text := string(data)
	if end < 0 || !strings.HasPrefix(text, savedHeader) || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return Listing{}
	}
	listing := make(Listing, end/128)
	for at := len(savedHeader); at < end; {
		var numbers [8]int64
		for i := range numbers {
			number, size := binary.Varint(data[at:end])
			if size <= 0 {
				return Listing{}
			}
			numbers[i], at = number, at+size
		}
		var texts [3]string
		for i, length := range numbers[:len(texts)] {
			if length < 0 || length > int64(end-at) {
				return Listing{}
			}
			texts[i], at = text[at:at+int(length)], at+int(length)
		}
		listing[Text(texts[0])] = Entry{Text(texts[0]), Kind(texts[1]), fs.FileMode(numbers[3]), Text(texts[2]), numbers[4], numbers[5], numbers[6], numbers[7] == 1}
	}
	return listing
}

// Relist lists the tree with the help of the last listing, which it keeps at path.
func (t Tree) Relist(path string) (Listing, error) {
	earlier := Load(path)
	listing, err := t.List(earlier)
	if err == nil && !maps.Equal(listing, earlier) {
		err = listing.Save(path)
	}
	return listing, err
}

// justWritten is the value of Changed for a file whose content is known without reading it.
const justWritten = math.MinInt64

// ListApplied is Relist after Apply, and does not read the files that were made.
// Nothing else may have been able to write to the tree since.
func (t Tree) ListApplied(path string, changes []Change, made []bool) error {
	earlier := Load(path)
	for i, c := range changes {
		if made[i] && c.New.Kind == File {
			c.New.Changed = justWritten
			earlier.set(c.New)
		}
	}
	listing, err := t.List(earlier)
	if err != nil {
		return err
	}
	return listing.Save(path)
}
