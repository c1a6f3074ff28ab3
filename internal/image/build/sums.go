package build

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"

	"paddock/internal/sys/filestamp"
)

type (
	sum   = [sha256.Size]byte
	stamp = [filestamp.Size]byte
)

// knownSums are the sums of files by their stamps, so that after an edit only the
// edited files are read. Their file has the pairs, and then a checksum.
type knownSums map[stamp]sum

// readSums knows nothing if the file is missing or torn.
func readSums(path string) knownSums {
	const pairSize = filestamp.Size + sha256.Size
	data, _ := os.ReadFile(path)
	end := len(data) - crc32.Size
	if end%pairSize != 0 || binary.LittleEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil
	}
	known := make(knownSums, end/pairSize)
	for pair := range slices.Chunk(data[:end], pairSize) {
		known[stamp(pair)] = sum(pair[filestamp.Size:])
	}
	return known
}

func (k knownSums) save(path string) {
	var data []byte
	for stamp, content := range k {
		data = append(data, stamp[:]...)
		data = append(data, content[:]...)
	}
	_ = filestamp.WriteCache(path, binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}
