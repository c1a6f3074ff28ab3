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
	"paddock/internal/driver/native"
	"paddock/internal/driver/remote"
	"paddock/internal/image"
	"paddock/internal/image/origin"
)

func clusterPulls(source driver.ImageSource) bool {
	return source.Reference != nil && source.Reference.Kind == origin.Registry && !source.NeedsConfig
}

func (*Transport) BuildImage(ctx context.Context, request driver.ImageRequest) (image.Image, error) {
	if err := buildShellToo(&request); err != nil {
		return image.Image{}, err
	}
	return native.Images{}.BuildImage(ctx, request)
}

// OpenImage implements driver.Images. It leaves to the cluster what that can pull.
func (*Transport) OpenImage(ctx context.Context, request driver.ImageRequest) (driver.BootImage, error) {
	if clusterPulls(request.ImageSource) {
		name := request.Reference.Name
		return driver.BootImage{Root: driver.Image{Name: name}, Name: name, OpaqueUsers: true}, nil
	}
	if err := buildShellToo(&request); err != nil {
		return driver.BootImage{}, err
	}
	ready, err := native.Images{}.OpenImage(ctx, request)
	ready.OpaqueUsers = true
	return ready, err
}

// buildShellToo turns a request for the shell image into a build, as a Pod cannot show a host's system.
func buildShellToo(request *driver.ImageRequest) (err error) {
	if request.IsShell() {
		request.Build, err = driver.ShellBuild(request.StateDir)
	}
	return err
}

func (t *Transport) checkImage(pulled bool, user string) error {
	if _, _, numeric := numericUser(user); pulled && user != "" && !numeric {
		return t.refuse(fmt.Sprintf("the user %q of a pulled image", user), "give its number")
	}
	if !pulled && t.Registry == "" {
		return fmt.Errorf("an image made here reaches the cluster through a registry: set one with dabs servers add %s --via kubernetes --registry HOST/PATH", t.Server)
	}
	return nil
}

// imageOf returns what the cluster should pull. Layers from here go to the registry.
func (t *Transport) imageOf(ctx context.Context, spec driver.Spec) (reference string, err error) {
	if spec.Image.Host {
		return "", fmt.Errorf("a Pod cannot use this machine's system as its image: name an image that the cluster %s can pull", t.Server)
	}
	if err := t.checkImage(spec.Image.Name != "", spec.User); err != nil {
		return "", err
	}
	if spec.Image.Name != "" {
		return spec.Image.Name, nil
	}
	// A manifest takes a user only by number, so a name must go into the image.
	var config v1.Config
	if _, _, numeric := numericUser(spec.User); !numeric {
		config.User = spec.User
	}
	key := config.User
	for _, dir := range spec.Image.Layers {
		key += " " + driver.LayerKey(dir)
	}
	tag := fmt.Sprintf("%s/dabs:%x", strings.TrimSuffix(t.Registry, "/"), sha256.Sum256([]byte(key)))
	t.publishing.Lock()
	defer t.publishing.Unlock()
	if t.published[tag] != "" {
		return t.published[tag], nil
	}
	scratch := filepath.Join(spec.Dir, "outgoing")
	defer os.RemoveAll(scratch)
	reference, err = origin.Publish(ctx, tag, func() (v1.Image, error) {
		t.Note("pushing the image to " + t.Registry)
		return assemble(ctx, config, spec.Image.Layers, scratch)
	})
	t.published = map[string]string{tag: reference}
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
		err = remote.PackLayer(ctx, dir, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		layers[i], err = tarball.LayerFromFile(file.Name())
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
