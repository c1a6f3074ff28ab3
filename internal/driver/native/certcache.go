//go:build linux

package native

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/rootfs"
	"paddock/internal/image/layer"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/version"
)

// mostArchives bounds the cache. An archive is small, unless its image lacks a store or has a JDK.
const mostArchives = 64

// An archive holds the files with which one image trusts the host's authorities,
// and a locale if the image has none.
// On disk it is a line of JSON and then their contents. Init gets it open, so it
// needs no way to the cache, and the cache may change at any time.
type archive struct {
	Files []archivedFile
	Added rootfs.Span // the host's added authorities, in PEM
	// Inputs is the record of the host's files that it was made from.
	Inputs []byte
	file   *os.File
}

type archivedFile struct {
	rootfs.Entry
	// InScaffold is false for a path that a scaffold cannot supply, or not without
	// changing the folders above it.
	InScaffold bool `json:",omitempty"`
}

func (p *archive) spans() []*rootfs.Span {
	spans := []*rootfs.Span{&p.Added}
	for i := range p.Files {
		spans = append(spans, &p.Files[i].Packed)
	}
	return spans
}

// openArchive returns an archive that is up to date, from the cache if there is one.
func openArchive(cache string, image imageParts, request authority.Request) (archive, error) {
	path := filepath.Join(cache, archiveName(image, request))
	if cache != "" {
		if cached, upToDate := openCachedArchive(path); upToDate {
			return cached, nil
		}
	}
	content, err := makeArchive(image, request)
	if err != nil {
		return archive{}, err
	}
	if cache != "" {
		trimCache(cache)
		_ = filestamp.WriteCache(path, content)
	}
	file, err := fileInMemory(content)
	if err != nil {
		return archive{}, err
	}
	return readArchive(file)
}

func fileInMemory(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("certificates", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "certificates")
	if _, err := file.WriteAt(content, 0); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// withAuthority closes an archive that was made with authority.Placeholder, and returns one for a real box.
func (p archive) withAuthority(own authority.Certificate) (archive, error) {
	defer p.file.Close()
	filled, err := fileInMemory(nil)
	if err != nil {
		return archive{}, err
	}
	var content []byte
	var end int64
	for _, s := range p.spans() {
		content = slices.Grow(content[:0], int(s.Size)+2*len(own))[:s.Size]
		_, err := p.file.ReadAt(content, s.Offset)
		if err == nil {
			content = authority.ReplacePlaceholder(content, own)
			_, err = filled.Write(content)
		}
		if err != nil {
			return archive{}, errors.Join(err, filled.Close())
		}
		*s = rootfs.Span{Offset: end, Size: int64(len(content))}
		end += s.Size
	}
	p.file = filled
	return p, nil
}

// archiveName covers all that an archive depends on, besides its inputs. It changes
// with each start of the machine, since a power cut may have torn the file.
func archiveName(image imageParts, request authority.Request) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q %q %t %q", portable.BootID(), version.Number, image.layers, image.hostFolders, request.Env, request.Build, request.Box)
	for _, name := range authority.Variables() {
		for _, path := range filepath.SplitList(os.Getenv(name)) {
			absolute, _ := filepath.Abs(path)
			fmt.Fprintf(hash, " %q", absolute)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

func openCachedArchive(path string) (cached archive, upToDate bool) {
	file, err := os.Open(path)
	if err != nil {
		return archive{}, false
	}
	cached, err = readArchive(file)
	if err != nil {
		return archive{}, false
	}
	if !filestamp.Unchanged("/", cached.Inputs) {
		_ = file.Close()
		return archive{}, false
	}
	return cached, true
}

// readArchive takes over the file.
func readArchive(file *os.File) (archive, error) {
	read := archive{file: file}
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &read)
	}
	if err != nil {
		_ = file.Close()
		return archive{}, err
	}
	// On disk, offsets count from the end of that line.
	for _, s := range read.spans() {
		s.Offset += int64(len(line))
	}
	return read, nil
}

func makeArchive(image imageParts, request authority.Request) ([]byte, error) {
	inputs := filestamp.Begin()
	view, err := layer.Open(image.layers...)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	root := imageRoot{image, view, inputs.AddTarget}
	request.Host = authority.OfHost(inputs.AddTarget)

	var contents []byte
	add := func(content []byte) rootfs.Span {
		contents = append(contents, content...)
		return rootfs.Span{Offset: int64(len(contents) - len(content)), Size: int64(len(content))}
	}
	made := archive{Added: add(authority.PEM(request.Host.Added...))}
	edits := authority.Edits(root, request)
	if !request.HostSystem && !request.Build {
		edits = append(edits, neutralLocaleFor(root)...)
	}
	for _, edit := range edits {
		entry := rootfs.File(edit.Path, "")
		if edit.IsLink {
			entry = rootfs.Link(edit.Path, string(edit.Content))
		} else {
			entry.Packed = add(edit.Content)
		}
		made.Files = append(made.Files, archivedFile{entry, root.isPlain(filepath.Dir(edit.Path))})
	}
	made.Inputs = inputs.Record()
	line, err := json.Marshal(made)
	return slices.Concat(line, []byte("\n"), contents), err
}

// trimCache makes room for one more archive by deleting the oldest.
func trimCache(cache string) {
	entries, _ := os.ReadDir(cache)
	var archives []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			archives = append(archives, info)
		}
	}
	slices.SortFunc(archives, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range archives[min(len(archives), mostArchives-1):] {
		_ = os.Remove(filepath.Join(cache, old.Name()))
	}
}
