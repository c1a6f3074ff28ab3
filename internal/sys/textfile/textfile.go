// Package textfile reads small files that people write, however an editor
// saved them.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Largest is the size limit, in bytes.
const Largest = 1 << 20

// Read returns a file as UTF-8 with plain newlines.
func Read(path string) ([]byte, error) {
	// Without waiting, in case it is a named pipe.
	return From(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0))
}

// From is Read for the result of opening a file, which it closes.
func From(file *os.File, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, Largest+1))
	if err != nil {
		return nil, err
	}
	return Decode(file.Name(), data)
}

// Decode is Read for the bytes of a file with that name.
func Decode(name string, data []byte) ([]byte, error) {
	if len(data) > Largest {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, Largest>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s is not text: save it as UTF-8", name)
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}
