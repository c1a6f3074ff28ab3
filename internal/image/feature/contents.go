package feature

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/devcontainer"
	"paddock/internal/image/layer"
	"paddock/internal/image/origin"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
	"paddock/internal/sys/tarball"
	"paddock/internal/sys/textfile"
)

// The two files that every Feature has.
const (
	descriptionName = "devcontainer-feature.json"
	scriptName      = "install.sh"
)

// largest is the most bytes that a Feature's archive may have, without compression.
const largest = 100 << 20

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB: have %s download what is large", largest>>20, scriptName)

// contents are a Feature's files.
type contents struct {
	summary
	*devcontainer.Feature
	// archive gives the files, as a packer wrote them.
	archive func() ([]byte, error)
	// changed has the change times of a local Feature's files.
	changed map[string]int64
}

// A summary is all that a boot reads of a Feature whose image is built already.
type summary struct {
	Version     state.Version `json:"version"`
	Digest      string        `json:"digest"`
	Description []byte        `json:"description"`
}

// A packer writes an archive that depends only on the files' names and contents.
// All are root's and may be run by anyone, since Features count on that.
type packer struct {
	buffer  bytes.Buffer
	archive *tar.Writer
	// wanted has the text of the description and of the script.
	wanted map[string][]byte
}

func newPacker() *packer {
	p := &packer{wanted: map[string][]byte{}}
	p.archive = tar.NewWriter(&p.buffer)
	return p
}

func (p *packer) add(header *tar.Header, content io.Reader) error {
	name := path.Clean(strings.TrimLeft(header.Name, "/"))
	plain := &tar.Header{Name: name, Typeflag: header.Typeflag, Linkname: header.Linkname, Mode: 0o755}
	switch {
	case name == "." || header.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case !filepath.IsLocal(name):
		return fmt.Errorf("its file %q lies outside it", header.Name)
	case header.Size > largest-int64(p.buffer.Len()):
		return errTooLarge
	case header.Typeflag == tar.TypeReg:
		plain.Size = header.Size
	case header.Typeflag != tar.TypeDir && header.Typeflag != tar.TypeSymlink && header.Typeflag != tar.TypeLink:
		return fmt.Errorf("its %q is no file, folder or link", header.Name)
	}
	if err := p.archive.WriteHeader(plain); err != nil {
		return err
	}
	start := p.buffer.Len()
	if _, err := io.CopyN(p.archive, content, plain.Size); err != nil {
		return fmt.Errorf("read its file %q: %w", name, err)
	}
	if name == descriptionName || name == scriptName {
		p.wanted[name] = bytes.Clone(p.buffer.Bytes()[start:])
	}
	return nil
}

func (p *packer) finish() (summary, error) {
	for _, name := range []string{descriptionName, scriptName} {
		if _, found := p.wanted[name]; !found {
			return summary{}, fmt.Errorf("it has no %s", name)
		}
	}
	firstLine, _, _ := bytes.Cut(p.wanted[scriptName], []byte("\n"))
	if bytes.HasSuffix(firstLine, []byte("\r")) || bytes.HasPrefix(firstLine, []byte("\ufeff")) {
		return summary{}, fmt.Errorf("its %s has CRLF line ends or a byte order mark, and no shell runs that: save it as plain UTF-8 with LF", scriptName)
	}
	description, err := textfile.Decode(descriptionName, p.wanted[descriptionName])
	if err != nil {
		return summary{}, err
	}
	err = p.archive.Close()
	return summary{Digest: fmt.Sprintf("%x", sha256.Sum256(p.buffer.Bytes())), Description: description}, err
}

// readFolder packs a local Feature. It follows no link out of the folder within.
func readFolder(within, folder string) (*contents, error) {
	outer, err := os.OpenRoot(within)
	if err != nil {
		return nil, err
	}
	defer outer.Close()
	relative, _ := filepath.Rel(within, folder)
	root, err := outer.OpenRoot(relative)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	p := newPacker()
	c := &contents{changed: map[string]int64{}, archive: func() ([]byte, error) { return p.buffer.Bytes(), nil }}
	noteChange := func(path string) {
		var stat unix.Stat_t
		_ = unix.Lstat(path, &stat)
		c.changed[path] = filestamp.Of(&stat).Changed
	}
	// A link on the way decides which files these are.
	for dir := folder; dir != within; dir = filepath.Dir(dir) {
		if _, err := os.Readlink(dir); err == nil {
			noteChange(dir)
		}
	}
	real := state.RealPathOrSame(folder)
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		noteChange(filepath.Join(real, name))
		return p.addFrom(root, name, entry)
	})
	if err == nil {
		c.summary, err = p.finish()
	}
	return c, err
}

func (p *packer) addFrom(root *os.Root, name string, entry fs.DirEntry) error {
	switch entry.Type() {
	case fs.ModeDir:
		return p.add(&tar.Header{Name: name, Typeflag: tar.TypeDir}, nil)
	case fs.ModeSymlink:
		target, err := root.Readlink(name)
		if err != nil {
			return err
		}
		return p.add(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}, nil)
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("its %q is no file, folder or link", name)
	}
	return p.add(&tar.Header{Name: name, Typeflag: tar.TypeReg, Size: info.Size()}, file)
}

// A download is kept as a layer that is in no image, with these two files.
const (
	archiveName = "files.tar"
	summaryName = "summary.json"
)

// download gets a Feature from its server. Like a base image it is fetched once, so that a boot needs no network.
func download(ctx context.Context, store *image.Store, ref reference, again bool) (*contents, error) {
	source := ref.name
	if ref.artifact != nil {
		source, again = ref.artifact.String(), again && !ref.artifact.Pinned()
	}
	id, err := store.Step(ctx, image.Key("feature", source), again, func(dir, scratch string) error {
		store.Progress.Note("fetching the Feature " + source)
		stream, err := ref.open(ctx, store, scratch)
		if err != nil {
			return err
		}
		defer stream.Close()
		return save(stream, dir)
	})
	if err != nil {
		return nil, err
	}
	dir := store.Dirs([]string{id})[0]
	c := &contents{archive: func() ([]byte, error) { return os.ReadFile(filepath.Join(dir, archiveName)) }}
	c.summary, err = state.ReadJSON[summary](filepath.Join(dir, summaryName))
	return c, err
}

func (r reference) open(ctx context.Context, store *image.Store, scratch string) (io.ReadCloser, error) {
	if r.address != nil {
		return build.DownloadSecurely(ctx, store, r.address, scratch)
	}
	artifact, err := r.artifact.Open(ctx, scratch, store.Progress.Note)
	if err != nil {
		return nil, err
	}
	if artifact.Type != origin.FeatureType || len(artifact.Layers) == 0 {
		artifact.Close()
		return nil, errors.New("the registry has something else under that name, such as an image")
	}
	context.AfterFunc(ctx, artifact.Close)
	return artifact.Layers[0].Open(ctx)
}

// save keeps an archive, which may be compressed, in the new folder dir.
func save(stream io.Reader, dir string) error {
	plain, err := layer.Decompress(stream)
	if err != nil {
		return err
	}
	defer plain.Close()
	p := newPacker()
	if err := tarball.Read(plain, p.add); errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("it is no tar archive, or a damaged one: %w", err)
	} else if err != nil {
		return err
	}
	// A registry's digest is checked at the end of the stream.
	for _, rest := range []io.Reader{plain, stream} {
		if size, err := io.Copy(io.Discard, io.LimitReader(rest, largest)); err != nil {
			return err
		} else if size == largest {
			return errTooLarge
		}
	}
	summary, err := p.finish()
	if err != nil {
		return err
	}
	if err := state.WriteFile(filepath.Join(dir, archiveName), p.buffer.Bytes()); err != nil {
		return err
	}
	return state.WriteJSONUnsynced(filepath.Join(dir, summaryName), summary)
}
