package checkout

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// An index is Git's list of staged files; see gitformat-index(5).
type index struct {
	hashSize  int
	entries   []indexEntry
	cacheTree []byte // the TREE extension, with its header
}

type indexEntry struct {
	path []byte
	// fixed is ten numbers from stat, then the object ID.
	fixed           []byte
	flags, extended uint16
}

// Positions of the numbers in an entry.
const (
	ctimeAt = 0
	mtimeAt = 8
	inodeAt = 20
	modeAt  = 24
	sizeAt  = 36
	idAt    = 40
)

const (
	assumeUnchanged = 0x8000
	hasExtended     = 0x4000
	stageBits       = 0x3000
	lengthBits      = 0x0fff
	skipWorktree    = 0x4000
	intentToAdd     = 0x2000

	fileMode       = 0o100644
	executableMode = 0o100755
	linkMode       = 0o120000
	gitlinkMode    = 0o160000
)

var (
	errDamagedIndex = errors.New("the index is damaged")
	errPartialIndex = errors.New("the index is split or sparse")
)

func (e indexEntry) number(at int) uint32 { return binary.BigEndian.Uint32(e.fixed[at:]) }
func (e indexEntry) mode() uint32         { return e.number(modeAt) }
func (e indexEntry) stage() uint16        { return e.flags & stageBits >> 12 }
func (e indexEntry) id() string           { return hex.EncodeToString(e.fixed[idAt:]) }

// matches reports whether a file is, to the nanosecond, as Git last saw it.
func (e indexEntry) matches(stat *unix.Stat_t) bool {
	return e.number(ctimeAt) == uint32(stat.Ctim.Sec) && e.number(ctimeAt+4) == uint32(stat.Ctim.Nsec) &&
		e.number(mtimeAt) == uint32(stat.Mtim.Sec) && e.number(mtimeAt+4) == uint32(stat.Mtim.Nsec) &&
		e.number(inodeAt) == uint32(stat.Ino) && e.number(sizeAt) == uint32(stat.Size)
}

// forgetStat makes Git read the file the next time that it looks.
func (e indexEntry) forgetStat() {
	clear(e.fixed[:modeAt])
	clear(e.fixed[modeAt+4 : idAt])
}

// parseIndex takes any bytes. The result points into them. No bytes are an empty index.
func parseIndex(data []byte, hashSize int) (index, error) {
	const headerSize = 12
	parsed := index{hashSize: hashSize}
	if len(data) == 0 {
		return parsed, nil
	} else if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return parsed, errDamagedIndex
	}
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	rest, fixedSize := data[headerSize:len(data)-hashSize], idAt+hashSize
	if version < 2 || version > 4 || count > len(rest)/fixedSize {
		return parsed, errDamagedIndex
	}
	parsed.entries = make([]indexEntry, count)
	var previous []byte
	var expanded int
	for i := range parsed.entries {
		size := parsed.entries[i].parse(rest, fixedSize, version, previous)
		previous = parsed.entries[i].path
		if expanded += len(previous); size < 0 || size > len(rest) || expanded > largestFile {
			return parsed, errDamagedIndex
		}
		rest = rest[size:]
	}
	for len(rest) >= 8 {
		size := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		switch {
		case size > len(rest):
			return parsed, errDamagedIndex
		case rest[0] < 'A' || rest[0] > 'Z': // an extension that no reader may skip
			return parsed, errPartialIndex
		case string(rest[:4]) == "TREE":
			parsed.cacheTree = rest[:size]
		}
		rest = rest[size:]
	}
	return parsed, nil
}

// parse returns the entry's size, or -1.
func (e *indexEntry) parse(data []byte, fixedSize int, version uint32, previous []byte) int {
	at := fixedSize + 2
	if len(data) < at+2 {
		return -1
	}
	e.fixed, e.flags = data[:fixedSize], binary.BigEndian.Uint16(data[fixedSize:])
	if e.flags&hasExtended != 0 {
		e.extended, at = binary.BigEndian.Uint16(data[at:]), at+2
	}
	// Version 4 says how much of the previous path to drop.
	drop := -1
	for more := version == 4; more; at++ {
		if at == len(data) {
			return -1
		}
		if drop, more = (drop+1)<<7|int(data[at]&0x7f), data[at]&0x80 != 0; drop > len(previous) {
			return -1
		}
	}
	length := bytes.IndexByte(data[at:], 0)
	if length < 0 {
		return -1
	}
	e.path = data[at : at+length]
	if version < 4 {
		return (at + length + 8) &^ 7
	}
	kept := len(previous) - drop
	e.path = append(previous[:kept:kept], e.path...)
	return at + length + 1
}

func newHash(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

func (x index) encode() []byte {
	data := make([]byte, 0, 128*len(x.entries)+len(x.cacheTree))
	data = binary.BigEndian.AppendUint32(append(data, "DIRC\x00\x00\x00\x03"...), uint32(len(x.entries)))
	for _, e := range x.entries {
		start := len(data)
		flags := e.flags&(assumeUnchanged|stageBits) | uint16(min(len(e.path), lengthBits))
		if data = append(data, e.fixed...); e.extended == 0 {
			data = binary.BigEndian.AppendUint16(data, flags)
		} else {
			data = binary.BigEndian.AppendUint32(data, uint32(flags|hasExtended)<<16|uint32(e.extended))
		}
		data = append(data, e.path...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
	}
	data = append(data, x.cacheTree...)
	sum := newHash(x.hashSize)
	sum.Write(data)
	return sum.Sum(data)
}

// gitlinks lists the paths at which Git would look into another repository.
func (x index) gitlinks() []string {
	var paths []string
	for _, e := range x.entries {
		if e.mode() == gitlinkMode && (paths == nil || paths[len(paths)-1] != string(e.path)) {
			paths = append(paths, string(e.path))
		}
	}
	return paths
}

// An indexFile is an index as it was read.
type indexFile struct {
	index
	data []byte
	// modified tells Git which entries are too recent to trust.
	modified unix.Timespec
}

func readIndex(path string, hashSize int) (file indexFile, err error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); errors.Is(err, fs.ErrNotExist) {
		return indexFile{index: index{hashSize: hashSize}}, nil
	}
	if file.data, err = os.ReadFile(path); err == nil {
		file.index, err = parseIndex(file.data, hashSize)
	}
	file.modified = stat.Mtim
	return file, err
}

func (r repo) indexPath() string { return filepath.Join(r.GitDir, "index") }

// indexStamp changes when Git replaces an index, but not when we link to it.
func indexStamp(path string) string {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Size, stat.Mtim.Nano())
}

// index reads the repository's index, and has git spell out one that is split or sparse.
func (r repo) index(ctx context.Context) (indexFile, error) {
	file, err := readIndex(r.indexPath(), r.settings.hashSize())
	if !errors.Is(err, errPartialIndex) {
		return file, err
	}
	scratch, err := os.MkdirTemp("", "paddock-index-")
	if err != nil {
		return file, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "index")
	if err := writeIndex(path, file.data, file.modified); err != nil {
		return file, err
	}
	g := r.git().WithConfig("index.sparse=false").WithEnv("GIT_INDEX_FILE=" + path)
	if _, err := g.Run(ctx, "update-index", "--no-split-index", "--force-write-index"); err != nil {
		return file, err
	}
	return readIndex(path, file.hashSize)
}

// writeIndex writes an index file that nothing else is using.
func writeIndex(path string, data []byte, modified unix.Timespec) error {
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return err
	}
	return unix.UtimesNano(path, []unix.Timespec{modified, modified})
}
