package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/origin"
)

// choose decides what a bare word means: a staged image, the bundled shell, the
// image of the recipe with that name, or an image that was pulled before.
func (s imageSource) choose(stateDir string) (driver.ImageSource, error) {
	written := driver.ImageSource{Reference: s.reference, Build: s.build, NeedsConfig: s.container != nil}
	if s.word == "" {
		return written, nil
	}
	if staged, isStaged, err := image.ReadStaged(stateDir, s.word); isStaged {
		return driver.ImageSource{Staged: &staged}, err
	}
	if s.word == driver.ShellImage {
		return driver.ImageSource{}, nil
	}
	if s.reference != nil || s.build != nil {
		return written, nil
	}
	if latest, err := origin.ParseRegistry(s.word); err == nil && image.WasPulled(stateDir, latest) {
		return driver.ImageSource{Reference: &latest}, nil
	}
	return written, fmt.Errorf("no image %q: to pull it, add a tag, as in %[1]s:latest; or use %s, or stage one at %s",
		s.word, driver.ShellImage, filepath.Join(stateDir, "images", s.word, "rootfs"))
}

// check refuses an image that cannot be made from what is on this machine.
func (s imageSource) check(stateDir string) error {
	source, err := s.choose(stateDir)
	if err != nil || source.Build == nil {
		return err
	}
	if info, err := os.Stat(source.Build.Dockerfile); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("there is no Dockerfile at %s", source.Build.Dockerfile)
	}
	if info, err := os.Stat(source.Build.Context); err != nil || !info.IsDir() {
		return fmt.Errorf("the context %s is not a folder", source.Build.Context)
	}
	return nil
}

// Images has targets make the images of plans.
type Images struct {
	// Progress hears of pulls and builds.
	Progress image.Progress

	dir     string // ~/.dabs
	targets *Targets
	trust   *Trust
	note    notifier
}

// BuildOptions ask for more than bringing an image up to date.
type BuildOptions struct {
	Pull    bool // ask registries for newer images
	NoCache bool // run every step again
}

// CheckBuild refuses a plan whose image cannot be made, and otherwise finds its target.
func (i *Images) CheckBuild(p *Plan) error {
	if !p.HasBox() {
		return p.fault(p.Position, errors.New("it has no image, so there is nothing to build"))
	}
	err := p.image.check(i.dir)
	if err == nil {
		p.driver, err = i.targets.ForNewBox(p.target)
	}
	if err != nil {
		return p.fault(p.Position, err)
	}
	return nil
}

// Build pulls or builds the image of a plan that has passed CheckBuild.
func (i *Images) Build(ctx context.Context, p *Plan, options BuildOptions) (image.Image, error) {
	if err := i.trust.admit(p); err != nil {
		return image.Image{}, err
	}
	request, err := i.request(p, options)
	if err != nil {
		return image.Image{}, err
	}
	made, err := p.driver.BuildImage(ctx, request)
	if err == nil && request.NeedsConfig {
		i.applyDevcontainer(&made.Config, p)
	}
	return made, err
}

// open makes a plan's image ready to boot. The caller must close it.
func (i *Images) open(ctx context.Context, p *Plan) (driver.BootImage, error) {
	request, err := i.request(p, BuildOptions{})
	if err != nil {
		return driver.BootImage{}, err
	}
	ready, err := p.driver.OpenImage(ctx, request)
	if err == nil && request.NeedsConfig {
		i.applyDevcontainer(&ready.Config, p)
	}
	ready.Root.HostPath = p.Options.Fittings.HostSearchPath
	return ready, err
}

func (i *Images) request(p *Plan, options BuildOptions) (driver.ImageRequest, error) {
	source, err := p.image.choose(i.dir)
	return driver.ImageRequest{ImageSource: source, StateDir: i.dir, Progress: i.Progress, Pull: options.Pull, NoCache: options.NoCache}, err
}

// applyDevcontainer lays a devcontainer's settings over its image's.
func (i *Images) applyDevcontainer(config *image.Config, p *Plan) {
	c := p.image.container
	if len(c.NotApplied) > 0 {
		i.note(fmt.Sprintf("%s: not applied: %s", c.File, strings.Join(c.NotApplied, ", ")))
	}
	config.Env, config.User = c.Env(config.Env), cmp.Or(c.User, config.User)
}

// shortName is an image's name without its registry, folders, tag and digest.
func shortName(reference string) string {
	name, _, _ := strings.Cut(path.Base(strings.ReplaceAll(reference, "@", ":")), ":")
	return name
}

// List returns the images in the user's store.
func (i *Images) List(ctx context.Context) ([]image.Listed, error) {
	store, err := image.Open(ctx, i.dir, i.Progress)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return store.List(ctx)
}
