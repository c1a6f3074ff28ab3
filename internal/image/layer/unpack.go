package layer

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/userns"
)

const (
	chunkSize      = 256 << 10
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// Unpack makes the directory that it is given from the layer archive in its
// one file, and returns the digest of the archive without compression.
func Unpack() userns.Job[string, string] {
	return userns.Job[string, string]{Name: "paddock-unpack", Do: func(dir string, files []*os.File) (string, error) {
		return unpack(dir, files[0])
	}}
}

func unpack(dir string, archive io.Reader) (string, error) {
	w, err := newWriter(dir, nil)
	if err != nil {
		return "", err
	}
	defer w.close()
	plain, err := Decompress(archive)
	if err != nil {
		return "", err
	}
	defer plain.Close()
	digest := sha256.New()
	hashed := readAhead(io.TeeReader(plain, digest))
	defer hashed.Close()
	err = eachEntry(hashed, func(name string, header *tar.Header, content io.Reader) error {
		dir, base := path.Dir(name), path.Base(name)
		hidden, isWhiteout := strings.CutPrefix(base, whiteoutPrefix)
		switch {
		case base == opaqueMarker:
			return w.hideInside(dir)
		case !isWhiteout:
			return w.extract(".", name, header, content, func(*entry) {})
		case hidden == "" || hidden == "." || hidden == "..":
			return fmt.Errorf("the archive's entry %q hides no file", header.Name)
		}
		return w.hide(path.Join(dir, hidden))
	})
	if err == nil {
		_, err = io.Copy(io.Discard, archiveReader{hashed}) // the padding counts too
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", digest.Sum(nil)), nil
}

func eachEntry(archive io.Reader, visit func(name string, header *tar.Header, content io.Reader) error) error {
	entries := tar.NewReader(archive)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		name, err := inside(header.Name)
		if err == nil {
			err = visit(name, header, archiveReader{entries})
		}
		if err != nil {
			return err
		}
	}
}

func damaged(err error) error { return fmt.Errorf("the archive is corrupt or truncated: %w", err) }

// An archiveReader tells its errors from those of the disk that is written to.
type archiveReader struct{ io.Reader }

func (b archiveReader) Read(data []byte) (int, error) {
	size, err := b.Reader.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return size, err
}

var errOutside = errors.New("points outside it")

func inside(name string) (string, error) {
	clean := path.Clean(strings.TrimLeft(name, "/"))
	if clean == ".." || strings.HasPrefix(clean, "../") {
		return "", fmt.Errorf("the archive's entry %q %w", name, errOutside)
	}
	return clean, nil
}

// extract writes one entry of an archive below dir.
func (w *writer) extract(dir, name string, header *tar.Header, content io.Reader, adjust func(*entry)) error {
	e := entry{mode: uint32(header.Mode & 0o7777), owner: userns.Owner{UID: header.Uid, GID: header.Gid}, target: header.Linkname,
		modified: unix.Timespec{Sec: header.ModTime.Unix(), Nsec: int64(header.ModTime.Nanosecond())}}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		e.mode |= unix.S_IFREG
	case tar.TypeDir:
		e.mode |= unix.S_IFDIR
	case tar.TypeSymlink:
		e.mode |= unix.S_IFLNK
	case tar.TypeFifo:
		e.mode |= unix.S_IFIFO
	case tar.TypeLink:
		existing, err := inside(header.Linkname)
		if err != nil {
			return err
		}
		return w.link(path.Join(dir, name), path.Join(dir, existing))
	case tar.TypeChar, tar.TypeBlock, tar.TypeXGlobalHeader:
		return nil // a box has a /dev of its own, and no devices elsewhere
	default:
		return fmt.Errorf("the archive's entry %q has the unknown type %q", header.Name, header.Typeflag)
	}
	if name == "." {
		return nil
	}
	for key, value := range header.PAXRecords {
		if xattr, ok := strings.CutPrefix(key, "SCHILY.xattr."); ok {
			if e.xattrs == nil {
				e.xattrs = map[string]string{}
			}
			e.xattrs[xattr] = value
		}
	}
	adjust(&e)
	return w.put(path.Join(dir, name), e, w.from(content))
}

// Decompress undoes whichever compression image tools use, if there is any.
// It works ahead of its reader, on another core.
func Decompress(stream io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(stream, chunkSize)
	magic, _ := buffered.Peek(10)
	var plain io.Reader
	var err error
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		plain, err = gzip.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		plain, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")):
		plain, err = xz.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("BZh")) && bytes.HasSuffix(magic, []byte("1AY&SY")):
		plain = bzip2.NewReader(buffered)
	default:
		return io.NopCloser(buffered), nil
	}
	if err != nil {
		return nil, damaged(err)
	}
	return readAhead(plain), nil
}

// readAhead reads source on another goroutine, which fills one buffer while the
// caller empties the other.
func readAhead(source io.Reader) io.ReadCloser {
	const bufferSize = 4 * chunkSize
	r, w := io.Pipe()
	go func() {
		buffered := bufio.NewWriterSize(w, bufferSize)
		_, err := buffered.ReadFrom(source)
		_ = buffered.Flush() // fails only if the reader is gone
		_ = w.CloseWithError(err)
	}()
	return struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(r, bufferSize), r}
}
