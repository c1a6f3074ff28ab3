package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/sys/filestamp"
)

const cacheName = "last-scan"

// A capture is a scan of the place, whose files and commits the store has.
type capture struct {
	State
	// Rules and PositionKey are what the source said before the scan.
	Rules, PositionKey string
	// Began is when the scan did. A stamp from then on proves nothing.
	Began int64
	// Size counts what was stored since the newest checkpoint.
	Size int64

	entries entries
	// changed says that it differs from the one in the cache.
	changed bool
}

// loadCapture returns the last capture. Without a whole one, the next reads every file.
func (s *Store) loadCapture() capture {
	data, _ := os.ReadFile(filepath.Join(s.dir, cacheName))
	if len(data) < crc32.Size || binary.LittleEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return capture{}
	}
	header, rest, _ := strings.Cut(string(data[crc32.Size:]), "\n")
	var last capture
	if json.Unmarshal([]byte(header), &last) != nil {
		return capture{}
	}
	const usualLength = 64
	last.entries = make(entries, len(rest)/usualLength)
	for len(rest) > filestamp.Size+1 {
		found := entry{kind(rest[0]), filestamp.FromBytes([filestamp.Size]byte([]byte(rest[1 : 1+filestamp.Size])))}
		var path string
		path, rest, _ = strings.Cut(rest[1+filestamp.Size:], "\x00")
		last.entries[path] = found
	}
	return last
}

// saveCapture does not wait for the disk, and the objects that it names are there already.
func (s *Store) saveCapture(c capture) error {
	header, err := json.Marshal(c)
	if err != nil {
		return err
	}
	const usualLength = 96
	data := make([]byte, crc32.Size, len(header)+usualLength*len(c.entries))
	data = append(append(data, header...), '\n')
	for path, found := range c.entries {
		stamp := found.stamp.Bytes()
		data = append(data, byte(found.kind))
		data = append(data, stamp[:]...)
		data = append(append(data, path...), 0)
	}
	binary.LittleEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))
	// Written in place, since a rename over a file makes some filesystems flush it. The sum shows a torn write.
	file, err := os.OpenFile(filepath.Join(s.dir, cacheName), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Truncate(int64(len(data)))
}

func (s *Store) forgetCapture() { _ = os.Remove(filepath.Join(s.dir, cacheName)) }
