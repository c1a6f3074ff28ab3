package kube

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"paddock/internal/driver"
	"paddock/internal/driver/remote"
	"paddock/internal/image/origin"
)

// imageOf returns what the cluster should pull. Layers from here go to the registry.
func (s *Site) imageOf(ctx context.Context, spec driver.Spec) (reference string, err error) {
	if spec.Image.Name != "" {
		return spec.Image.Name, nil
	}
	// Only the image can name a Pod's user. Variables travel with the box.
	var config v1.Config
	if _, _, numeric := numericUser(spec.User); !numeric {
		config.User = spec.User
	}
	key := config.User
	for _, dir := range spec.Image.Layers {
		key += " " + remote.LayerKey(dir)
	}
	tag := fmt.Sprintf("%s/dabs:%x", strings.TrimSuffix(s.Registry, "/"), sha256.Sum256([]byte(key)))
	s.publishing.Lock()
	defer s.publishing.Unlock()
	if s.published[tag] != "" {
		return s.published[tag], nil
	}
	scratch := filepath.Join(spec.Dir, "outgoing")
	defer os.RemoveAll(scratch)
	reference, err = origin.Publish(ctx, tag, func() (v1.Image, error) {
		s.Note("pushing the image to " + s.Registry)
		return assemble(ctx, config, spec.Image.Layers, scratch)
	})
	s.published = map[string]string{tag: reference}
	return reference, err
}

func assemble(ctx context.Context, config v1.Config, dirs []string, scratch string) (v1.Image, error) {
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	layers := make([]v1.Layer, len(dirs))
	for i, dir := range dirs {
		file, err := os.Create(filepath.Join(scratch, strconv.Itoa(i)))
		if err != nil {
			return nil, err
		}
		if err = errors.Join(remote.PackLayer(ctx, dir, file), file.Close()); err == nil {
			layers[i], err = tarball.LayerFromFile(file.Name())
		}
		if err != nil {
			return nil, err
		}
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layers...)
}
