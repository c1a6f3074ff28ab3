package build

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync/atomic"

	"paddock/internal/image/layer"
	"paddock/internal/sys/parallel"
	"paddock/internal/sys/state"
)

type (
	sum   = [sha256.Size]byte
	stamp = [40]byte
)

// An index spares listing directories and reading files whose stamps are as
// they were. It is only a shortcut: one that is missing or torn knows nothing.
//
// Its file has indexMagic, a checksum of the rest, the digest, and entries: a
// stamp, the sum of the content, and a path that ends in a zero byte.
type index struct {
	// digest holds for as long as every entry does. It is zero if they do not
	// cover everything that it depends on.
	digest  sum
	entries [][]byte
}

const (
	indexMagic = "paddock context 1\n"
	checkedAt  = len(indexMagic) + crc32.Size
	entriesAt  = checkedAt + sha256.Size
	pathAt     = len(stamp{}) + sha256.Size
)

func readIndex(path string) (x index) {
	data, _ := os.ReadFile(path)
	if len(data) < entriesAt || !bytes.HasPrefix(data, []byte(indexMagic)) ||
		binary.LittleEndian.Uint32(data[len(indexMagic):]) != crc32.ChecksumIEEE(data[checkedAt:]) {
		return x
	}
	x = index{sum(data[checkedAt:]), make([][]byte, 0, len(data)/pathAt)}
	for data = data[entriesAt:]; len(data) > pathAt; {
		end := pathAt + bytes.IndexByte(data[pathAt:], 0)
		x.entries, data = append(x.entries, data[:end]), data[end+1:]
	}
	return x
}

// holds reports whether the digest is still right.
func (x index) holds(view *layer.View) bool {
	var changed atomic.Bool
	changed.Store(x.digest == sum{})
	parallel.For(len(x.entries), batch, func(i int) {
		if entry := x.entries[i]; !changed.Load() && view.Restat(string(entry[pathAt:])).Bytes() != stamp(entry) {
			changed.Store(true)
		}
	})
	return !changed.Load()
}

func (x index) contents() map[stamp]sum {
	known := make(map[stamp]sum, len(x.entries))
	for _, entry := range x.entries {
		known[stamp(entry)] = sum(entry[len(stamp{}):])
	}
	return known
}

// A draft is the next index.
type draft struct {
	began    int64 // before anything was looked at
	complete bool
	entries  []byte
}

// add leaves out a file whose stamp is not reliable.
func (d *draft) add(seen layer.Stamped, content sum) {
	if !seen.Stamp.Reliable(d.began) {
		d.complete = false
		return
	}
	packed := seen.Stamp.Bytes()
	d.entries = fmt.Appendf(d.entries, "%s%s%s\x00", packed[:], content[:], seen.Path)
}

func (d *draft) save(path string, digest sum) {
	if !d.complete {
		digest = sum{}
	}
	checksum := crc32.Update(crc32.ChecksumIEEE(digest[:]), crc32.IEEETable, d.entries)
	header := append(binary.LittleEndian.AppendUint32([]byte(indexMagic), checksum), digest[:]...)
	_ = os.MkdirAll(filepath.Dir(path), state.DirMode)
	// In place: the checksum covers a reader that comes between, and a second writer.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, state.FileMode)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Write(header)
	_, _ = file.Write(d.entries)
	_ = file.Truncate(int64(len(header) + len(d.entries)))
}
