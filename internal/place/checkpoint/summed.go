package checkpoint

import (
	"bufio"
	"bytes"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"paddock/internal/sys/state"
)

// writeSummed writes a cache with a checksum at its end, which shows a torn write. It
// writes in place, since a rename over a file makes some filesystems flush it.
func writeSummed(path string, write func(*bufio.Writer)) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, state.FileMode)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	buffered := bufio.NewWriterSize(io.MultiWriter(file, sum), 64<<10)
	write(buffered)
	if err := buffered.Flush(); err != nil {
		return err
	}
	if _, err := file.Write(sum.Sum(nil)); err != nil {
		return err
	}
	end, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	return file.Truncate(end)
}

// readSummed returns what writeSummed wrote, or nothing if that is not whole.
func readSummed(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() < crc32.Size {
		return ""
	}
	var text strings.Builder
	text.Grow(int(info.Size()))
	sum := crc32.NewIEEE()
	if _, err := io.CopyN(io.MultiWriter(&text, sum), file, info.Size()-crc32.Size); err != nil {
		return ""
	}
	if stored, _ := io.ReadAll(file); !bytes.Equal(stored, sum.Sum(nil)) {
		return ""
	}
	return text.String()
}
