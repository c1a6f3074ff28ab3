//go:build linux

package native

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/guest"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
	"paddock/internal/sys/version"
	"paddock/internal/sys/wire"
)

// mostPacks bounds the cache. A pack is small, unless its image lacks a store or has a JDK.
const mostPacks = 64

// A pack holds the files with which one image trusts the host's authorities,
// and a locale if the image has none.
// On disk it is a line of JSON and then their contents. Init gets it open, so it
// needs no way to the cache, and the cache may change at any time.
type pack struct {
	Files []guest.ArchivedFile
	Added rootfs.Span // the host's added authorities, in PEM
	// Inputs is the record of the host's files that it was made from.
	Inputs []byte
	file   *os.File
}

func entryOf(f guest.ArchivedFile) rootfs.Entry {
	if f.Link != "" {
		return rootfs.Entry{Path: f.Path, Mode: fs.ModeSymlink, Content: f.Link}
	}
	return rootfs.Entry{Path: f.Path, Mode: 0o644, Packed: f.Span}
}

// openPack returns a pack that is up to date, from the cache if there is one.
func openPack(cache string, image bootImage, request authority.Request) (pack, error) {
	path := filepath.Join(cache, packName(image, request))
	if cache != "" {
		if cached, upToDate := openCachedPack(path); upToDate {
			return cached, nil
		}
	}
	content, err := makePack(image, request)
	if err != nil {
		return pack{}, err
	}
	// A cache that cannot be written costs only time.
	if cache != "" && os.MkdirAll(cache, state.DirMode) == nil {
		trimCache(cache)
		storePack(path, content)
	}
	file, err := fileInMemory(content)
	if err != nil {
		return pack{}, err
	}
	return readPack(file)
}

// storePack writes under a name of its own first, since other boots may be storing the same pack.
func storePack(path string, content []byte) {
	pending := path + "." + rand.Text()
	err := os.WriteFile(pending, content, state.FileMode)
	if err == nil {
		err = os.Rename(pending, path)
	}
	if err != nil {
		_ = os.Remove(pending)
	}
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

// withAuthority closes a pack that was made with authority.Placeholder, and returns one for a real box.
func (p pack) withAuthority(own authority.Certificate) (_ pack, err error) {
	defer p.file.Close()
	spans := []*rootfs.Span{&p.Added}
	for i := range p.Files {
		spans = append(spans, &p.Files[i].Span)
	}
	var largest int64
	for _, s := range spans {
		largest = max(largest, s.Size)
	}
	filled, err := fileInMemory(nil)
	if err != nil {
		return pack{}, err
	}
	defer func() {
		if err != nil {
			_ = filled.Close()
		}
	}()
	buffer := make([]byte, largest)
	var end int64
	for _, s := range spans {
		content := buffer[:s.Size]
		if _, err := p.file.ReadAt(content, s.Offset); err != nil {
			return pack{}, err
		}
		pieces := net.Buffers(authority.ReplacePlaceholder(content, own))
		size, err := pieces.WriteTo(filled)
		if err != nil {
			return pack{}, err
		}
		*s = rootfs.Span{Offset: end, Size: size}
		end += size
	}
	p.file = filled
	return p, nil
}

// packName covers all that a pack depends on, besides its inputs. It changes
// with each start of the machine, since a power cut may have torn the file.
func packName(image bootImage, request authority.Request) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q %q %t %q", version.Number, portable.BootID(), image.layers, image.hostFolders, request.Env, request.Build, request.Box)
	for _, name := range authority.Variables() {
		for _, path := range filepath.SplitList(os.Getenv(name)) {
			absolute, _ := filepath.Abs(path)
			fmt.Fprintf(hash, " %q", absolute)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}

func openCachedPack(path string) (cached pack, upToDate bool) {
	file, err := os.Open(path)
	if err != nil {
		return pack{}, false
	}
	if cached, err = readPack(file); err != nil {
		return pack{}, false
	}
	if !filestamp.Unchanged("/", cached.Inputs) {
		_ = file.Close()
		return pack{}, false
	}
	return cached, true
}

// readPack takes over the file.
func readPack(file *os.File) (pack, error) {
	read := pack{file: file}
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &read)
	}
	if err != nil {
		_ = file.Close()
		return pack{}, err
	}
	// On disk, offsets count from the end of that line.
	read.Added.Offset += int64(len(line))
	for i := range read.Files {
		read.Files[i].Span.Offset += int64(len(line))
	}
	return read, nil
}

func makePack(image bootImage, request authority.Request) ([]byte, error) {
	inputs := filestamp.Begin()
	root, err := image.open(inputs.AddTarget)
	if err != nil {
		return nil, err
	}
	defer root.close()
	request.Host = authority.OfHost(inputs.AddTarget)

	var contents []byte
	add := func(content []byte) rootfs.Span {
		contents = append(contents, content...)
		return rootfs.Span{Offset: int64(len(contents) - len(content)), Size: int64(len(content))}
	}
	made := pack{Added: add(authority.PEM(request.Host.Added...))}
	edits := authority.Edits(root, request)
	if !request.HostSystem && !request.Build {
		edits = append(edits, neutralLocaleFor(root)...)
	}
	for _, edit := range edits {
		file := guest.ArchivedFile{Path: wire.Text(edit.Path), InScaffold: root.isPlain(filepath.Dir(edit.Path))}
		if edit.IsLink {
			file.Link = wire.Text(edit.Content)
		} else {
			file.Span = add(edit.Content)
		}
		made.Files = append(made.Files, file)
	}
	made.Inputs = inputs.Record()
	line, err := json.Marshal(made)
	return slices.Concat(line, []byte("\n"), contents), err
}

// trimCache makes room for one more pack by deleting the oldest.
func trimCache(cache string) {
	entries, _ := os.ReadDir(cache)
	var packs []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			packs = append(packs, info)
		}
	}
	slices.SortFunc(packs, func(a, b fs.FileInfo) int { return cmp.Compare(b.ModTime().UnixNano(), a.ModTime().UnixNano()) })
	for _, old := range packs[min(len(packs), mostPacks-1):] {
		_ = os.Remove(filepath.Join(cache, old.Name()))
	}
}
