package build

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"paddock/internal/image/layer"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/parallel"
)

// batch is how many files one core takes at a time.
const batch = 128

var errChanged = errors.New("files of the context changed while they were copied: run the command again")

// digestOf stands for the names, modes and contents that patterns select in a
// folder. Files at and beside cache remember what they can for the next time.
func digestOf(ctx context.Context, folder layer.Source, patterns []string, cache string) (string, error) {
	inputs, began := filestamp.Begin(), filestamp.Now()
	view, err := folder.Open()
	if err != nil {
		return "", err
	}
	defer view.Close()
	if digest, holds := filestamp.Load(cache, folder.Dirs[0], func(string) bool { return true }); holds {
		return digest, nil
	}
	var crossesMounts atomic.Bool
	view.Consulted = func(dir *layer.Node) {
		inputs.Add(dir.Path, dir.Stamp)
		if dir.Stamp.Device != view.Root().Stamp.Device {
			crossesMounts.Store(true)
		}
	}
	matches, err := view.Select(patterns)
	if err != nil {
		return "", err
	}
	var files []*layer.Node
	for i := range matches {
		for node := range matches[i].Node.All() {
			if !node.IsDir() {
				files = append(files, node)
			}
		}
	}
	contents, err := sumContents(ctx, files, readSums(cache+".sums"))
	if err != nil {
		return "", err
	}
	known := knownSums{}
	for i, file := range files {
		inputs.Add(file.Path, file.Stamp)
		if file.Stamp.Reliable(began) {
			known[file.Stamp.Bytes()] = contents[i]
		}
	}
	known.save(cache + ".sums")
	digest := fmt.Sprintf("%x", sumTrees(matches, contents))
	if view.IsLocalDisk() && !crossesMounts.Load() {
		_ = filestamp.Save(cache, digest, inputs)
	}
	return digest, nil
}

// sumTrees is given the sums of the trees' files, in order.
func sumTrees(matches []layer.Match, contents []sum) sum {
	hash := sha256.New()
	var record []byte
	earlierName := map[filestamp.Stamp]string{}
	for _, match := range matches {
		hash.Write([]byte("\x00" + match.Name + "\x00"))
		for node := range match.Node.All() {
			record = binary.LittleEndian.AppendUint32(append(append(record[:0], node.Path...), 0), node.Mode)
			if !node.IsDir() {
				record, contents = append(record, contents[0][:]...), contents[1:]
			}
			if node.HasLinks {
				record = append(record, earlierName[node.Stamp]...)
				earlierName[node.Stamp] = node.Path
			}
			hash.Write(append(record, 0))
		}
	}
	return sum(hash.Sum(nil))
}

func sumContents(ctx context.Context, files []*layer.Node, known knownSums) ([]sum, error) {
	sums := make([]sum, len(files))
	var failure atomic.Pointer[error]
	parallel.For(len(files), batch, func(i int) {
		var ok bool
		if sums[i], ok = known[files[i].Stamp.Bytes()]; ok || failure.Load() != nil {
			return
		}
		hash := sha256.New()
		buffer := make([]byte, min(files[i].Stamp.Size+512, 32<<10))
		if err := files[i].WriteContent(interruptible{ctx, hash}, buffer); err != nil {
			failure.Store(&err)
		}
		hash.Sum(sums[i][:0])
	})
	if err := failure.Load(); err != nil {
		return nil, *err
	}
	return sums, nil
}

type interruptible struct {
	ctx context.Context
	io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(data)
}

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
