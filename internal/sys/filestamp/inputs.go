package filestamp

import (
	"encoding/binary"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"paddock/internal/sys/parallel"
	"paddock/internal/sys/portable"

	"golang.org/x/sys/unix"
)

// Inputs are the files and folders that a result is made from. While none of
// them changes, neither would the result. Several goroutines may add to them.
type Inputs struct {
	began int64

	mutex      sync.Mutex
	sum        uint64
	unreliable bool
	// entries has, for each input, one of the letters below and its path.
	entries map[string]bool
}

// These say whether a link at an input's path is followed.
const (
	itself = "i"
	target = "t"
)

// Begin must be called before any of the inputs is read.
func Begin() *Inputs { return &Inputs{began: Now(), entries: map[string]bool{}} }

// Add adds a file with the stamp that lstat gave. Its path is absolute, or from
// the folder that Unchanged will be given.
func (in *Inputs) Add(path string, stamp Stamp) { in.add(itself+path, stamp) }

// AddFile adds the file or link at an absolute path, or that there is none, and returns its status.
func (in *Inputs) AddFile(path string) (stat unix.Stat_t) {
	_ = unix.Lstat(path, &stat)
	in.Add(path, Of(&stat))
	return stat
}

// AddTarget adds the file that an absolute path leads to, or that there is none.
func (in *Inputs) AddTarget(path string) {
	in.add(target+path, stampAt(unix.AT_FDCWD, target+path))
}

func (in *Inputs) add(entry string, stamp Stamp) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.entries[entry] {
		return
	}
	in.entries[entry] = true
	in.sum += hashOf(entry, stamp)
	in.unreliable = in.unreliable || !stamp.Reliable(in.began)
}

// Sum stands for all paths and stamps, in whatever order they were added. It
// must not be kept unless it is reliable.
func (in *Inputs) Sum() (sum uint64, reliable bool) { return in.sum, !in.unreliable }

// Record is what to store beside the result. It is nil if an input has changed
// too lately for its stamp to be reliable.
func (in *Inputs) Record() []byte {
	if in.unreliable {
		return nil
	}
	// In order, since the kernel finds the files of one folder sooner in a row.
	entries := strings.Join(slices.Sorted(maps.Keys(in.entries)), "\x00")
	return append(binary.LittleEndian.AppendUint64(nil, in.sum), entries...)
}

// Unchanged reports whether all the inputs in a record are as they were. It is
// false for a record that is empty or damaged. It reads no file or folder.
func Unchanged(folder string, record []byte) bool {
	const sumSize, batch = 8, 512
	if len(record) < sumSize {
		return false
	}
	dir, err := unix.Open(folder, portable.PathOnly|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(dir)
	entries := strings.FieldsFunc(string(record[sumSize:]), func(r rune) bool { return r == 0 })
	var sum atomic.Uint64
	parallel.For(len(entries), batch, func(i int) { sum.Add(hashOf(entries[i], stampAt(dir, entries[i]))) })
	return sum.Load() == binary.LittleEndian.Uint64(record)
}

func stampAt(dir int, entry string) Stamp {
	flags := unix.AT_SYMLINK_NOFOLLOW
	if entry[:1] == target {
		flags = 0
	}
	var stat unix.Stat_t
	if unix.Fstatat(dir, entry[1:], &stat, flags) != nil {
		return Stamp{}
	}
	return Of(&stat)
}

func hashOf(entry string, stamp Stamp) uint64 {
	hash := fnv.New64a()
	packed := stamp.Bytes()
	_, _ = hash.Write(packed[:])
	_, _ = hash.Write([]byte(entry))
	// FNV is too regular to be summed: like changes to two files could cancel out.
	sum := hash.Sum64()
	return (sum ^ sum>>32) * 0x9e3779b97f4a7c15
}
