package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"paddock/internal/image/layer"
	"paddock/internal/image/origin"
	"paddock/internal/sys/portable"
)

const (
	parallelLayers = 4
	mostLayers     = 5000
	pipeSize       = 1 << 20
)

func nameKey(ref origin.Reference) string {
	return Key(string(ref.Kind), ref.Path, ref.Name, ownership())
}

// WasPulled reports whether the store under dabsDir has ref. It changes nothing.
func WasPulled(dabsDir string, ref origin.Reference) bool {
	_, ok := (&Store{dabsDir: dabsDir}).read(nameKey(ref))
	return ok
}

// Pull returns the image of ref. A registry is asked only if the store lacks
// the image or on refresh; any other origin is read again whenever it changed.
func (s *Store) Pull(ctx context.Context, ref origin.Reference, refresh bool) (Image, error) {
	image, err := s.pull(ctx, ref, refresh && !ref.Pinned())
	if ctx.Err() != nil {
		return Image{}, ctx.Err()
	} else if err != nil {
		return Image{}, s.Explain(fmt.Errorf("pull %s: %w", ref, err))
	}
	return image, nil
}

func (s *Store) pull(ctx context.Context, ref origin.Reference, refresh bool) (Image, error) {
	key := nameKey(ref)
	seen, err := ref.Version(ctx)
	old, cached := s.read(key)
	switch {
	case err != nil && cached && !refresh:
		s.Progress.Note(fmt.Sprintf("using the stored copy of %s: %v", ref, err))
		return old.Image, nil
	case err != nil:
		return Image{}, err
	case cached && !refresh && old.Seen == seen:
		return old.Image, nil
	}
	lock, err := s.Lock(ctx, key, "the pull of "+ref.String())
	if err != nil {
		return Image{}, err
	}
	defer lock.Unlock()
	if old, cached = s.read(key); cached && !refresh && old.Seen == seen {
		return old.Image, nil
	}
	s.Progress.Note("pulling " + ref.String())
	image := Image{Name: ref.String(), Kind: Pulled, Origin: ref.String(), Created: time.Now().UTC()}
	err = s.inScratch(func(scratch string) error {
		source, err := ref.Open(ctx, scratch, s.Progress.Note)
		if err != nil {
			return err
		}
		defer source.Close()
		return s.fetch(ctx, source, &image)
	})
	if err != nil {
		return Image{}, err
	}
	if cached && old.Image.ID == image.ID {
		image.Created = old.Image.Created
	}
	return image, s.write(key, record{Image: image, Seen: seen})
}

// fetch fills in an image, unpacking the layers that the store lacks.
func (s *Store) fetch(ctx context.Context, source *origin.Image, image *Image) error {
	var described struct {
		OS, Architecture string
		Config           Config
		RootFS           v1.RootFS
	}
	if err := json.Unmarshal(source.Config, &described); err != nil || described.OS == "" {
		return errors.Join(errors.New("it is not a container image"), err)
	}
	if described.OS != "linux" || described.Architecture != runtime.GOARCH {
		return fmt.Errorf("it is made for %s/%s, and this machine runs linux/%s", described.OS, described.Architecture, runtime.GOARCH)
	}
	if len(described.RootFS.DiffIDs) != len(source.Layers) {
		return fmt.Errorf("it is corrupt: it has %d layers and describes %d", len(source.Layers), len(described.RootFS.DiffIDs))
	}
	if len(source.Layers) > mostLayers {
		return fmt.Errorf("it has %d layers, over the limit of %d", len(source.Layers), mostLayers)
	}
	image.ID, image.Config = Key(string(source.Config)), described.Config
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for i, digest := range described.RootFS.DiffIDs {
		id := Key(digest.String(), ownership())
		repeated := slices.Contains(image.Layers, id)
		image.Layers = Stack(image.Layers, id)
		if repeated {
			continue
		}
		group.Go(func() error {
			if err := s.fetchLayer(ctx, id, digest, source.Layers[i]); err != nil {
				return fmt.Errorf("layer %d of %d: %w", i+1, len(source.Layers), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *Store) fetchLayer(ctx context.Context, id string, digest v1.Hash, blob origin.Blob) error {
	lock, err := s.Lock(ctx, id, "the download of a layer")
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if s.hasLayer(id) {
		return nil
	}
	return s.inScratch(func(scratch string) error {
		dir := filepath.Join(scratch, "fs")
		found, err := s.unpack(ctx, dir, blob, fmt.Sprintf("%.12s", digest.Hex))
		if err == nil && found != digest.String() {
			err = fmt.Errorf("%w: its files do not match %s", origin.ErrCorrupt, digest)
		}
		if err != nil {
			return err
		}
		return s.commit(dir, id)
	})
}

// unpack writes files while the archive is still coming.
func (s *Store) unpack(ctx context.Context, dir string, blob origin.Blob, label string) (digest string, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	content, err := blob.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	ends, err := portable.Pipe(pipeSize)
	if err != nil {
		return "", err
	}
	output, input := os.NewFile(uintptr(ends[0]), "layer"), os.NewFile(uintptr(ends[1]), "layer")
	defer context.AfterFunc(ctx, func() { _ = input.Close() })()
	counted := &progressReader{Reader: content, report: func(done int64) { s.Progress.Transfer(label, done, blob.Size) }}
	sent := make(chan error, 1)
	go func() {
		_, err := io.CopyBuffer(struct{ io.Writer }{input}, counted, make([]byte, pipeSize/4))
		sent <- err
		_ = input.Close()
	}()
	digest, err = layer.Unpack().Run(ctx, dir, output)
	_ = output.Close()
	select {
	case sendErr := <-sent:
		// A failed download is the cause of whatever the unpacker made of it.
		if sendErr != nil && !errors.Is(sendErr, syscall.EPIPE) {
			return "", sendErr
		}
	default:
		stop()
		<-sent
	}
	return digest, err
}

type progressReader struct {
	io.Reader
	done   int64
	report func(done int64)
}

func (m *progressReader) Read(data []byte) (int, error) {
	size, err := m.Reader.Read(data)
	m.done += int64(size)
	m.report(m.done)
	return size, err
}
