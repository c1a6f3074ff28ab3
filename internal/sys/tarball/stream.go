// Package tarball moves files through tar streams, and puts what arrives into a
// tree. The sender may be a box, and a box may be changing the tree meanwhile,
// so no name is trusted and nothing below a root is reached through a link.
package tarball

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
)

const bufferSize = 128 << 10

// Write makes a stream of the entries that add writes.
func Write(to io.Writer, add func(*tar.Writer) error) error {
	buffered := bufio.NewWriterSize(to, bufferSize)
	archive := tar.NewWriter(buffered)
	if err := add(archive); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// Read calls visit for each entry of a stream, and stops at the first error.
func Read(from io.Reader, visit func(header *tar.Header, content io.Reader) error) error {
	archive := tar.NewReader(bufio.NewReaderSize(from, bufferSize))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}
