package build

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock/internal/image/layer"
	"paddock/internal/state"
)

// An index spares reading files whose stamps are as they were. Its file has:
//
//	indexMagic, the sum of all names and stamps, the digest that went with it
//	for each file: its stamp and the sum of its content
//
// It is only a shortcut: what is missing from it or torn matches nothing.
type index struct {
	path  string
	began time.Time // before any file was looked at
}

type (
	sum   = [sha256.Size]byte
	stamp [40]byte
)

const (
	indexMagic = "paddock context 1\n"
	headerSize = len(indexMagic) + 2*sha256.Size
	entrySize  = len(stamp{}) + sha256.Size
)

func newIndex(path string) index { return index{path, time.Now()} }

func stampOf(node *layer.Node) (packed stamp) {
	s := node.Stamp
	for i, field := range [...]uint64{s.Device, s.Inode, uint64(s.Size), uint64(s.Modified), uint64(s.Changed)} {
		binary.LittleEndian.PutUint64(packed[8*i:], field)
	}
	return packed
}

// settled reports whether another change to a file is sure to change its
// stamp. Clocks of filesystems tick in milliseconds, or in seconds.
func (x index) settled(node *layer.Node) bool {
	tick := 20 * time.Millisecond
	if node.Stamp.Changed%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return time.Unix(0, node.Stamp.Changed).Add(tick).Before(x.began)
}

// sumTrees sums the shape of trees, and what describe says of each file.
func sumTrees(matches []layer.Match, describe func(record []byte, file *layer.Node) []byte) sum {
	hash := sha256.New()
	buffered := bufio.NewWriterSize(hash, 8<<10)
	var record []byte
	for _, match := range matches {
		_, _ = buffered.WriteString("\x00" + match.Name + "\x00")
		for node := range match.Node.All() {
			record = binary.LittleEndian.AppendUint32(append(append(record[:0], node.Path...), 0), node.Mode)
			if !node.IsDir() {
				record = describe(record, node)
			}
			_, _ = buffered.Write(record)
		}
	}
	_ = buffered.Flush()
	return sum(hash.Sum(nil))
}

func (x index) digest(matches []layer.Match) (string, error) {
	stamps := sumTrees(matches, func(record []byte, file *layer.Node) []byte {
		packed := stampOf(file)
		return append(record, packed[:]...)
	})
	digest, known, same := x.read(stamps)
	if same {
		return hex.EncodeToString(digest[:]), nil
	}
	var files []*layer.Node
	for i := range matches {
		for node := range matches[i].Node.All() {
			if !node.IsDir() {
				files = append(files, node)
			}
		}
	}
	contents, err := sumContents(files, known)
	if err != nil {
		return "", err
	}
	next, firstName := 0, map[layer.Stamp]string{}
	digest = sumTrees(matches, func(record []byte, file *layer.Node) []byte {
		record = append(record, contents[next][:]...)
		if next++; file.HasLinks() {
			record = append(record, firstName[file.Stamp]...)
			firstName[file.Stamp] = file.Path
		}
		return append(record, 0)
	})
	x.write(stamps, digest, files, contents)
	return hex.EncodeToString(digest[:]), nil
}

// read gives the last digest if nothing changed, and otherwise the last sums.
func (x index) read(stamps sum) (digest sum, known map[stamp]sum, same bool) {
	file, err := os.Open(x.path)
	if err != nil {
		return digest, nil, false
	}
	defer file.Close()
	var header [headerSize]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || string(header[:len(indexMagic)]) != indexMagic {
		return digest, nil, false
	}
	if sums := header[len(indexMagic):]; sum(sums) == stamps {
		return sum(sums[sha256.Size:]), nil, true
	}
	entries, _ := io.ReadAll(file)
	known = make(map[stamp]sum, len(entries)/entrySize)
	for ; len(entries) >= entrySize; entries = entries[entrySize:] {
		known[stamp(entries)] = sum(entries[len(stamp{}):])
	}
	return digest, known, false
}

func (x index) write(stamps, digest sum, files []*layer.Node, contents []sum) {
	data := make([]byte, headerSize, headerSize+entrySize*len(files))
	for i, file := range files {
		if !x.settled(file) {
			stamps = sum{}
			continue
		}
		packed := stampOf(file)
		data = append(append(data, packed[:]...), contents[i][:]...)
	}
	copy(data, indexMagic+string(stamps[:])+string(digest[:]))
	_ = os.MkdirAll(filepath.Dir(x.path), state.DirMode)
	pending, err := os.CreateTemp(filepath.Dir(x.path), "")
	if err != nil {
		return
	}
	defer os.Remove(pending.Name())
	if _, err := pending.Write(data); pending.Close() == nil && err == nil {
		_ = os.Rename(pending.Name(), x.path)
	}
}

// sumContents reads the files that are not known, on every core.
func sumContents(files []*layer.Node, known map[stamp]sum) ([]sum, error) {
	sums := make([]sum, len(files))
	var taken atomic.Int64
	var workers errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(files)) {
		workers.Go(func() error {
			buffer := make([]byte, 64<<10)
			for i := int(taken.Add(1)) - 1; i < len(files); i = int(taken.Add(1)) - 1 {
				var ok bool
				if sums[i], ok = known[stampOf(files[i])]; ok {
					continue
				}
				hash := sha256.New()
				if err := files[i].WriteContent(hash, buffer); err != nil {
					return err
				}
				hash.Sum(sums[i][:0])
			}
			return nil
		})
	}
	return sums, workers.Wait()
}
