// Package gitindex reads and writes Git's index file; see gitformat-index(5).
// A box's index is read here as plain data, since Git on the host must not open it.
package gitindex

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// An Index is Git's list of staged files.
type Index struct {
	HashSize  int
	Entries   []Entry
	cacheTree []byte // the TREE extension, with its header
}

// An Entry is one staged file, or one version of a file that has a conflict.
type Entry struct {
	Path []byte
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
)

var (
	errDamaged = errors.New("the index is damaged")
	ErrPartial = errors.New("the index is split or sparse")
)

func (e Entry) number(at int) uint32 { return binary.BigEndian.Uint32(e.fixed[at:]) }

func (e Entry) Mode() git.Mode { return git.Mode(e.number(modeAt)) }

// Stage is zero, unless the entry is one version of a conflict.
func (e Entry) Stage() uint16 { return e.flags & stageBits >> 12 }

// ID names the entry's object.
func (e Entry) ID() string { return hex.EncodeToString(e.fixed[idAt:]) }

// Matches reports whether a file is, to the nanosecond, as Git last saw it.
func (e Entry) Matches(stat *unix.Stat_t) bool {
	return e.number(ctimeAt) == uint32(stat.Ctim.Sec) && e.number(ctimeAt+4) == uint32(stat.Ctim.Nsec) &&
		e.number(mtimeAt) == uint32(stat.Mtim.Sec) && e.number(mtimeAt+4) == uint32(stat.Mtim.Nsec) &&
		e.number(inodeAt) == uint32(stat.Ino) && e.number(sizeAt) == uint32(stat.Size)
}

// SkipsWorktree reports whether the entry has the flag with which a sparse checkout leaves a file out.
func (e Entry) SkipsWorktree() bool { return skipWorktree&e.extended != 0 }

func (e *Entry) SetSkipsWorktree(skips bool) {
	e.extended &^= skipWorktree
	if skips {
		e.extended |= skipWorktree
	}
}

// AssumesUnchanged reports whether the entry tells Git not to look at its file.
func (e Entry) AssumesUnchanged() bool { return e.flags&assumeUnchanged != 0 }

// Reveal clears the flags that hide the entry's file from Git.
func (e *Entry) Reveal() {
	e.flags &^= assumeUnchanged
	e.SetSkipsWorktree(false)
}

func (e Entry) WithoutFlags() Entry {
	return Entry{Path: e.Path, fixed: slices.Clone(e.fixed)}
}

// ForgetStat makes Git read the file the next time that it looks.
func (e Entry) ForgetStat() {
	clear(e.fixed[:modeAt])
	clear(e.fixed[modeAt+4 : idAt])
}

// SetTimes records the times of a file whose content has not changed.
func (e Entry) SetTimes(stat *unix.Stat_t) {
	for i, number := range [...]int64{stat.Ctim.Sec, stat.Ctim.Nsec, stat.Mtim.Sec, stat.Mtim.Nsec} {
		binary.BigEndian.PutUint32(e.fixed[ctimeAt+4*i:], uint32(number))
	}
}

// SameFile reports whether two entries have one object and mode, and had one size on disk.
func (e Entry) SameFile(other Entry) bool {
	return e.Mode() == other.Mode() && bytes.Equal(e.fixed[sizeAt:], other.fixed[sizeAt:])
}

// Parse reads an index from bytes that may be hostile. The result points into
// them. An empty slice is an empty index.
func Parse(data []byte, hashSize int) (Index, error) {
	const headerSize, largestExpanded = 12, 1 << 30
	parsed := Index{HashSize: hashSize}
	if len(data) == 0 {
		return parsed, nil
	} else if len(data) < headerSize+hashSize || string(data[:4]) != "DIRC" {
		return parsed, errDamaged
	}
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	rest, fixedSize := data[headerSize:len(data)-hashSize], idAt+hashSize
	if version < 2 || version > 4 || count > len(rest)/fixedSize {
		return parsed, errDamaged
	}
	parsed.Entries = make([]Entry, count)
	var previous []byte
	var expanded int
	for i := range parsed.Entries {
		size := parsed.Entries[i].parse(rest, fixedSize, version, previous)
		previous = parsed.Entries[i].Path
		expanded += len(previous)
		if size < 0 || size > len(rest) || expanded > largestExpanded {
			return parsed, errDamaged
		}
		rest = rest[size:]
	}
	for len(rest) >= 8 {
		size := 8 + int(binary.BigEndian.Uint32(rest[4:]))
		switch {
		case size > len(rest):
			return parsed, errDamaged
		case rest[0] < 'A' || rest[0] > 'Z': // an extension that no reader may skip
			return parsed, ErrPartial
		case string(rest[:4]) == "TREE":
			parsed.cacheTree = rest[:size]
		}
		rest = rest[size:]
	}
	return parsed, nil
}

// parse returns the entry's size, or -1.
func (e *Entry) parse(data []byte, fixedSize int, version uint32, previous []byte) int {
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
		drop, more = (drop+1)<<7|int(data[at]&0x7f), data[at]&0x80 != 0
		if drop > len(previous) {
			return -1
		}
	}
	length := bytes.IndexByte(data[at:], 0)
	if length < 0 {
		return -1
	}
	e.Path = data[at : at+length]
	if version < 4 {
		return (at + length + 8) &^ 7
	}
	kept := len(previous) - drop
	e.Path = append(previous[:kept:kept], e.Path...)
	return at + length + 1
}

// NewHash returns the hash of a repository whose object IDs have size bytes.
func NewHash(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

// Encode writes the index in version 3 of the format.
func (x Index) Encode() []byte {
	data := make([]byte, 0, 128*len(x.Entries)+len(x.cacheTree))
	data = binary.BigEndian.AppendUint32(append(data, "DIRC\x00\x00\x00\x03"...), uint32(len(x.Entries)))
	for _, e := range x.Entries {
		start := len(data)
		flags := e.flags&(assumeUnchanged|stageBits) | uint16(min(len(e.Path), lengthBits))
		data = append(data, e.fixed...)
		if e.extended == 0 {
			data = binary.BigEndian.AppendUint16(data, flags)
		} else {
			data = binary.BigEndian.AppendUint32(data, uint32(flags|hasExtended)<<16|uint32(e.extended))
		}
		data = append(data, e.Path...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
	}
	data = append(data, x.cacheTree...)
	sum := NewHash(x.HashSize)
	sum.Write(data)
	return sum.Sum(data)
}

// Find returns the position of the first entry with a path.
func (x Index) Find(path string) (int, bool) {
	return slices.BinarySearchFunc(x.Entries, []byte(path), func(e Entry, path []byte) int { return bytes.Compare(e.Path, path) })
}

// Submodules lists the paths at which Git would look into another repository.
func (x Index) Submodules() []string {
	var paths []string
	for _, e := range x.Entries {
		if e.Mode() == git.Submodule && (paths == nil || paths[len(paths)-1] != string(e.Path)) {
			paths = append(paths, string(e.Path))
		}
	}
	return paths
}

// A File is an index as it was read.
type File struct {
	Index
	Data []byte
	// Modified tells Git which entries are too recent to trust.
	Modified unix.Timespec
}

// Read reads a trusted index file. One that is missing is empty.
func Read(path string, hashSize int) (file File, err error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); errors.Is(err, fs.ErrNotExist) {
		return File{Index: Index{HashSize: hashSize}}, nil
	}
	if file.Data, err = os.ReadFile(path); err == nil {
		file.Index, err = Parse(file.Data, hashSize)
	}
	file.Modified = stat.Mtim
	return file, err
}

// Count returns the number of entries in a trusted index file, without reading those.
func Count(path string) int {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	var count [4]byte
	_, _ = file.ReadAt(count[:], 8)
	return int(binary.BigEndian.Uint32(count[:]))
}

// Write writes an index file that nothing else is using.
func Write(path string, data []byte, modified unix.Timespec) error {
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return err
	}
	return unix.UtimesNano(path, []unix.Timespec{modified, modified})
}

// Stat returns the inode, size and times of the file as Git last saw it.
func (e Entry) Stat() unix.Stat_t {
	return unix.Stat_t{
		Ino: uint64(e.number(inodeAt)), Size: int64(e.number(sizeAt)),
		Mtim: unix.Timespec{Sec: int64(e.number(mtimeAt)), Nsec: int64(e.number(mtimeAt + 4))},
		Ctim: unix.Timespec{Sec: int64(e.number(ctimeAt)), Nsec: int64(e.number(ctimeAt + 4))},
	}
}

// Describes reports whether a plain file has the entry's bytes and mode.
func (e Entry) Describes(root *filetree.Dir, path string) bool {
	return HasContent(root, path, e.TreeEntry())
}

// HasContent is Describes for an entry of a tree.
func HasContent(root *filetree.Dir, path string, e git.Entry) bool {
	stat := filetree.StatAt(root, path)
	if !filetree.IsRegular(&stat) || e.Mode == git.Link || (stat.Mode&0o100 != 0) != (e.Mode == git.Executable) {
		return false
	}
	file, err := root.OpenFile(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := NewHash(hex.DecodedLen(len(e.ID)))
	fmt.Fprintf(sum, "blob %d\x00", stat.Size)
	_, err = io.Copy(sum, file)
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == e.ID
}

// TreeEntry is the entry as a tree would have it. The zero Entry is nothing.
func (e Entry) TreeEntry() git.Entry {
	if e.fixed == nil {
		return git.Entry{}
	}
	return git.Entry{Mode: e.Mode(), ID: e.ID()}
}

// Duplicate links or copies an index file, if there is one, to a second path.
func Duplicate(path, newPath string) error {
	if !filetree.Exists(path) || os.Link(path, newPath) == nil {
		return nil
	}
	file, _ := Read(path, 20) // only its bytes and time matter
	return Write(newPath, file.Data, file.Modified)
}
