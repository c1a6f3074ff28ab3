package origin

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"syscall"

	"paddock/internal/image/layer"
)

// An archive reads the files of a tar in place, several at once.
type archive struct {
	file    *os.File
	members map[string]member
}

type member struct {
	offset, size int64
	link         string
}

func openArchive(ctx context.Context, ref Reference, scratch string) (*Image, error) {
	file, err := os.OpenFile(ref.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	a := &archive{file: file}
	if a.index() != nil && len(a.members) == 0 {
		err = a.decompress(scratch)
	}
	if err == nil {
		err = a.index()
	}
	var image *Image
	switch {
	case err != nil:
		err = fmt.Errorf("it is no complete tar archive: %w", err)
	case ref.Kind == OCIArchive:
		image, err = layoutImage(ctx, a.open, ref.Name)
	default:
		image, err = a.dockerImage(ref.Name)
	}
	if err != nil {
		_ = a.file.Close()
		return nil, err
	}
	image.Close = func() { _ = a.file.Close() }
	return image, nil
}

// decompress replaces the file with a plain copy, in which members can be found.
func (a *archive) decompress(scratch string) error {
	copied, err := os.CreateTemp(scratch, "")
	if err != nil {
		return err
	}
	compressed := a.file
	defer compressed.Close()
	a.file = copied
	plain, err := layer.Decompress(io.NewSectionReader(compressed, 0, 1<<62))
	if err != nil {
		return err
	}
	defer plain.Close()
	_, err = io.Copy(copied, plain)
	return err
}

func (a *archive) index() error {
	a.members = map[string]member{}
	position := io.NewSectionReader(a.file, 0, 1<<62)
	entries := tar.NewReader(position)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		offset, _ := position.Seek(0, io.SeekCurrent)
		found := member{offset, header.Size, header.Linkname}
		if header.Typeflag == tar.TypeSymlink {
			found.link = path.Join(path.Dir(header.Name), header.Linkname)
		}
		a.members[path.Clean(header.Name)] = found
	}
}

func (a *archive) find(name string) (member, error) {
	found, ok := a.members[path.Clean(name)]
	if found.link != "" { // a layer that occurs twice
		found, ok = a.members[path.Clean(found.link)]
	}
	if !ok {
		return found, fmt.Errorf("it lacks %s: docker-archive reads what docker save writes, and oci-archive a tar of an OCI layout", name)
	}
	return found, nil
}

func (a *archive) open(name string) (io.ReadCloser, error) {
	found, err := a.find(name)
	return io.NopCloser(io.NewSectionReader(a.file, found.offset, found.size)), err
}

// A savedImage is one image in the manifest that docker save writes.
type savedImage struct {
	Config           string
	RepoTags, Layers []string
}

func (a *archive) dockerImage(name string) (*Image, error) {
	images, err := parseDocument[[]savedImage](a.open("manifest.json"))
	if err != nil {
		return nil, err
	}
	var names []string
	wanted, _ := ParseRegistry(name)
	images = slices.DeleteFunc(images, func(s savedImage) bool {
		names = append(names, s.RepoTags...)
		return name != "" && !slices.ContainsFunc(s.RepoTags, func(tag string) bool {
			ref, err := ParseRegistry(tag)
			return err == nil && ref == wanted
		})
	})
	if len(images) != 1 {
		return nil, whichImage(names)
	}
	image := &Image{}
	for _, name := range images[0].Layers {
		found, err := a.find(name)
		if err != nil {
			return nil, err
		}
		image.Layers = append(image.Layers, Blob{found.size, func(context.Context) (io.ReadCloser, error) { return a.open(name) }})
	}
	image.Config, err = readDocument(a.open(images[0].Config))
	return image, err
}
