package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/driver/native"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/origin"
)

// A bootImage is a root filesystem with the settings that it brings. It is
// safe from a prune until it is closed, and from then on if a box holds it.
type bootImage struct {
	driver.Image
	name   string // starts the instance's name
	env    []string
	user   string
	store  *image.Store // nil for the host's system
	layers []string
}

func (i bootImage) close() {
	if i.store != nil {
		i.store.Close()
	}
}

// holdFor keeps the image for as long as the driver keeps the box's files.
func (i bootImage) holdFor(box node.Node) error {
	if i.store == nil {
		return nil
	}
	return i.store.Hold(filepath.Dir(box.Folder), box.ID, filepath.Base(refOf(box).Dir), i.layers)
}

// chooseImage settles what a bare word means. It returns a staged image, a
// source with something to pull or build, or neither for the host's system.
func (e *Engine) chooseImage(p *Plan) (staged *image.Image, source imageSource, err error) {
	if source = p.image; source.word == "" {
		return nil, source, nil
	}
	if found, isStaged, err := image.ReadStaged(e.Dir, source.word); isStaged {
		return &found, imageSource{}, err
	}
	if source.word == recipe.ShellImage {
		return nil, imageSource{}, nil
	}
	if source.pullsOrBuilds() {
		return nil, source, nil
	}
	if latest, err := origin.ParseRegistry(source.word); err == nil && image.WasPulled(e.Dir, latest) {
		return nil, imageSource{reference: &latest}, nil
	}
	return nil, source, fmt.Errorf("no image %q: to pull it, add a tag, as in %[1]s:latest; or use %s, or stage one at %s",
		source.word, recipe.ShellImage, filepath.Join(e.Dir, "images", source.word, "rootfs"))
}

func (s imageSource) pullsOrBuilds() bool { return s.reference != nil || s.build != nil }

func (e *Engine) checkImage(p *Plan) error {
	_, source, err := e.chooseImage(p)
	if err != nil || source.build == nil {
		return err
	}
	if info, err := os.Stat(source.build.Dockerfile); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("there is no Dockerfile at %s", source.build.Dockerfile)
	}
	if info, err := os.Stat(source.build.Context); err != nil || !info.IsDir() {
		return fmt.Errorf("the context %s is not a folder", source.build.Context)
	}
	return nil
}

// BuildOptions ask for more than bringing an image up to date.
type BuildOptions struct {
	Pull    bool // ask registries for newer images
	NoCache bool // run every step again
}

// CheckBuild refuses a plan whose image cannot be made.
func (e *Engine) CheckBuild(p *Plan) error {
	if !p.HasBox() {
		return p.fault(p.Position, errors.New("it has no image, so there is nothing to build"))
	}
	if err := e.checkImage(p); err != nil {
		return p.fault(p.Position, err)
	}
	return nil
}

// Build pulls or builds a checked plan's image.
func (e *Engine) Build(ctx context.Context, p *Plan, options BuildOptions) (image.Image, error) {
	if err := e.admit(p); err != nil {
		return image.Image{}, err
	}
	made, store, err := e.makeImage(ctx, p, options)
	if store == nil {
		return made, err
	}
	defer store.Close()
	return made, store.Flush()
}

// makeImage leaves the store open, unless it fails or the image is the host's system or an engine's.
func (e *Engine) makeImage(ctx context.Context, p *Plan, options BuildOptions) (made image.Image, store *image.Store, err error) {
	if d, isEngine := engine.For(p.target); isEngine {
		made, err = e.engineImage(ctx, d, p, options)
		return made, nil, err
	}
	staged, source, err := e.chooseImage(p)
	if err == nil && staged == nil && !source.pullsOrBuilds() && p.isOnCluster() {
		source.build, err = e.bundledShell()
	}
	if err != nil || (staged == nil && !source.pullsOrBuilds()) {
		return image.Image{Name: recipe.ShellImage, Kind: image.Bundled}, nil, err
	}
	if store, err = image.Open(ctx, e.Dir, e.Progress); err != nil {
		return made, nil, err
	}
	switch {
	case staged != nil:
		made = *staged
	case source.reference != nil:
		made, err = store.Pull(ctx, *source.reference, options.Pull)
	default:
		request := *source.build
		request.Pull, request.NoCache = options.Pull, options.NoCache
		made, err = build.Image(ctx, store, native.BuildRunner{}, request)
	}
	if err != nil {
		store.Close()
		return made, nil, err
	}
	e.applyContainer(&made, source)
	return made, store, nil
}

// applyContainer lays a devcontainer's settings over its image's.
func (e *Engine) applyContainer(made *image.Image, source imageSource) {
	c := source.container
	if c == nil {
		return
	}
	if len(c.NotApplied) > 0 {
		e.Note(fmt.Sprintf("%s: not applied: %s", c.File, strings.Join(c.NotApplied, ", ")))
	}
	made.Config.Env, made.Config.User = c.Env(made.Config.Env), cmp.Or(c.User, made.Config.User)
}

// shortName is an image's name without its registry, folders, tag and digest.
func shortName(reference string) string {
	name, _, _ := strings.Cut(path.Base(strings.ReplaceAll(reference, "@", ":")), ":")
	return name
}

// imageFor makes a plan's image ready to boot. The caller must close it.
func (e *Engine) imageFor(ctx context.Context, p *Plan) (bootImage, error) {
	if reference := e.pulledByCluster(p); reference != "" {
		return bootImage{Image: driver.Image{Name: reference}, name: shortName(reference)}, nil
	}
	made, store, err := e.makeImage(ctx, p, BuildOptions{})
	ready := bootImage{Image: driver.Image{Host: store == nil}, name: shortName(made.Name), env: made.Config.Env, user: made.Config.User, store: store}
	ready.HostPath, ready.HostCache = p.Options.Fittings.HostSearchPath, filepath.Join(e.Dir, driver.HostCacheName)
	if _, isEngine := engine.For(p.target); isEngine {
		ready.Image = driver.Image{Name: made.ID}
	}
	if store == nil {
		return ready, err
	}
	defer store.Progress.Done()
	fitted, err := store.Fit(ctx, made.Layers, native.MaxLayers)
	if err != nil {
		store.Close()
		return ready, err
	}
	ready.Layers, ready.layers = store.Dirs(fitted), slices.Compact(slices.Sorted(slices.Values(slices.Concat(made.Layers, fitted))))
	return ready, nil
}

// Images lists the user's images.
func (e *Engine) Images(ctx context.Context) ([]image.Listed, error) {
	store, err := image.Open(ctx, e.Dir, e.Progress)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return store.List(ctx)
}
