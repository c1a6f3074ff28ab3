package box

import (
	"context"
	"errors"
	"path"
	"strings"

	"paddock/internal/box/plan"
	"paddock/internal/box/warm"
	"paddock/internal/driver"
	"paddock/internal/image"
)

// Images pulls and builds the images of plans, each through its plan's target.
type Images struct {
	// Progress hears of pulls and builds.
	Progress image.Progress

	dir     string // ~/.dabs
	warm    warm.Store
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
func (i *Images) CheckBuild(p *plan.Plan) error {
	if !p.HasBox() {
		return p.Wrap(errors.New("it has no image, so there is nothing to build"))
	}
	err := p.Image.Check(i.dir)
	if err == nil {
		p.Target, err = i.targets.ForNewBox(p.TargetName)
	}
	return p.Wrap(err)
}

// Build pulls or builds the image of a plan that has passed CheckBuild.
func (i *Images) Build(ctx context.Context, p *plan.Plan, options BuildOptions) (image.Image, error) {
	if err := i.trust.admit(p); err != nil {
		return image.Image{}, err
	}
	source, err := p.Image.Choose(i.dir)
	if err != nil {
		return image.Image{}, err
	}
	request := driver.ImageRequest{ImageSource: source, StateDir: i.dir, Progress: i.Progress, Pull: options.Pull, NoCache: options.NoCache}
	if p.Image.Devcontainer != nil {
		return i.buildContainer(ctx, p, request)
	}
	return p.Target.BuildImage(ctx, request)
}

// open makes a plan's image ready to boot. The caller must close it.
func (i *Images) open(ctx context.Context, p *plan.Plan) (ready driver.BootImage, err error) {
	source, err := p.Image.Choose(i.dir)
	if err != nil {
		return ready, err
	}
	request := driver.ImageRequest{ImageSource: source, StateDir: i.dir, Progress: i.Progress}
	if p.Image.Devcontainer != nil {
		return i.openContainer(ctx, p, request)
	}
	ready, err = p.Target.OpenImage(ctx, request)
	ready.Root.HostPath = p.Options.Additions.HostSearchPath
	return ready, err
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
