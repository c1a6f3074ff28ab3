package native

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/sys/cgroup"
)

// MaxLayers is the most that an image may have: the kernel stacks 500, two
// are the scaffolds, and one may be a warm state's.
const MaxLayers = 497

// Driver is the native driver.
type Driver struct{ Images }

func (Driver) Name() string { return "native" }

func (Driver) Process(ref driver.Ref, name string) driver.Process { return ref.Detached(name) }

func (Driver) Traits() driver.Traits { return driver.Traits{HostSystem: true, MapsIDs: true} }

func (Driver) Check(_ context.Context, needs driver.Needs) error {
	if needs.Nested != "" {
		if err := checkNesting(needs.Nested, nearestExisting(needs.Dir)); err != nil {
			return err
		}
	}
	return cgroup.Check(needs.Limits)
}

// nearestExisting finds a folder on the filesystem where dir would be made.
func nearestExisting(dir string) string {
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

func (Driver) Enforceable(_ context.Context, needed, wanted cgroup.Limits) (cgroup.Limits, error) {
	return cgroup.Enforceable(wanted), cgroup.Check(needed)
}

// Images keeps images in the user's store, as layers. The remote targets use it too.
type Images struct{}

// BuildImage implements driver.Images. The shell image is the host's system, and needs no work.
func (Images) BuildImage(ctx context.Context, request driver.ImageRequest) (image.Image, error) {
	if request.IsShell() {
		return image.Image{Name: driver.ShellImage, Kind: image.Bundled}, nil
	}
	store, err := image.Open(ctx, request.StateDir, request.Progress)
	if err != nil {
		return image.Image{}, err
	}
	defer store.Close()
	made, err := makeImage(ctx, store, request)
	if err != nil {
		return made, err
	}
	return made, store.Flush()
}

func (Images) OpenImage(ctx context.Context, request driver.ImageRequest) (_ driver.BootImage, err error) {
	if request.IsShell() {
		root := driver.Image{Host: true, HostCache: filepath.Join(request.StateDir, driver.HostCacheName)}
		return driver.BootImage{Root: root, Name: driver.ShellImage}, nil
	}
	store, err := image.Open(ctx, request.StateDir, request.Progress)
	if err != nil {
		return driver.BootImage{}, err
	}
	defer func() {
		if err != nil {
			store.Close()
		}
	}()
	made, err := makeImage(ctx, store, request)
	if err != nil {
		return driver.BootImage{}, err
	}
	fitted, err := store.Fit(ctx, made.Layers, MaxLayers)
	if err != nil {
		return driver.BootImage{}, err
	}
	store.Progress.Done()
	ids := slices.Concat(made.Layers, fitted)
	slices.Sort(ids)
	root := driver.Image{Layers: store.Dirs(fitted)}
	return driver.BootImage{Root: root, Name: made.Name, Config: made.Config, Store: store, LayerIDs: slices.Compact(ids)}, nil
}

func makeImage(ctx context.Context, store *image.Store, request driver.ImageRequest) (image.Image, error) {
	base, err := makeSource(ctx, store, request)
	if err != nil || request.Extend == nil {
		return base, err
	}
	steps, err := request.Extend(base.Config)
	if err != nil {
		return image.Image{}, err
	}
	steps.Base, steps.NoCache = &base, request.NoCache
	return build.Image(ctx, store, buildRunner{}, steps)
}

func makeSource(ctx context.Context, store *image.Store, request driver.ImageRequest) (image.Image, error) {
	switch {
	case request.Staged != nil:
		return *request.Staged, nil
	case request.Reference != nil:
		return store.Pull(ctx, *request.Reference, request.Pull)
	}
	steps := *request.Build
	steps.Pull, steps.NoCache = request.Pull, request.NoCache
	return build.Image(ctx, store, buildRunner{}, steps)
}

// CanKeep implements driver.Keeper.
func (Driver) CanKeep() bool { return true }

// HasChanges implements driver.Keeper. The folder is the layer itself.
func (Driver) HasChanges(context.Context, string) (bool, error) { return true, nil }
