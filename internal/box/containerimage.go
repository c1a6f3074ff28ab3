package box

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/box/plan"
	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/feature"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// buildContainer is Build for a dev container.
func (i *Images) buildContainer(ctx context.Context, p *plan.Plan, request driver.ImageRequest) (image.Image, error) {
	features, done, err := i.addFeatures(ctx, p, &request)
	if err != nil {
		return image.Image{}, err
	}
	defer done()
	made, err := p.Target.BuildImage(ctx, request)
	if err != nil {
		return made, err
	}
	for _, service := range p.Image.Devcontainer.OtherServices() {
		if _, err := p.Target.BuildImage(ctx, i.serviceRequest(p, service, request)); err != nil {
			return made, fmt.Errorf("the service %s: %w", service.Name, err)
		}
	}
	return made, p.ApplyContainer(&made.Config, features, i.note)
}

// openContainer is open for a dev container. Its other services lie in the image too.
func (i *Images) openContainer(ctx context.Context, p *plan.Plan, request driver.ImageRequest) (driver.BootImage, error) {
	features, done, err := i.addFeatures(ctx, p, &request)
	if err != nil {
		return driver.BootImage{}, err
	}
	defer done()
	ready, err := p.Target.OpenImage(ctx, request)
	if err != nil {
		return ready, err
	}
	for _, service := range p.Image.Devcontainer.OtherServices() {
		added, err := p.Target.OpenImage(ctx, i.serviceRequest(p, service, request))
		if err != nil {
			ready.Close()
			return driver.BootImage{}, fmt.Errorf("the service %s: %w", service.Name, err)
		}
		ready.Root.Layers, ready.LayerIDs = slices.Concat(ready.Root.Layers, added.Root.Layers), slices.Concat(ready.LayerIDs, added.LayerIDs)
		added.Close() // ready keeps the store open
	}
	if err := p.ApplyContainer(&ready.Config, features, i.note); err != nil {
		ready.Close()
		return driver.BootImage{}, err
	}
	return ready, nil
}

// addFeatures has a request install the container's Features, which may be none. The caller must call done after the build.
func (i *Images) addFeatures(ctx context.Context, p *plan.Plan, request *driver.ImageRequest) (_ *feature.Set, done func(), err error) {
	c := p.Image.Devcontainer
	if len(c.Features) == 0 {
		return nil, func() {}, nil
	}
	store, err := image.Open(ctx, i.dir, i.Progress)
	if err != nil {
		return nil, nil, err
	}
	features, err := c.FeatureRequest().Fetch(ctx, store, request.Pull)
	if err != nil {
		store.Close()
		return nil, nil, err
	}
	request.Extend = func(base image.Config) (build.Request, error) {
		settings, err := c.MergeWith(base, nil)
		if err != nil {
			return build.Request{}, err
		}
		steps, err := features.Build(ctx, feature.Users{Image: base.User, Container: settings.ContainerUser, Remote: settings.RemoteUser})
		steps.Name = p.Recipe.Name
		return steps, err
	}
	return features, store.Close, nil
}

// serviceRequest asks for an image that has nothing but a service's own, in the folder that is its root.
func (i *Images) serviceRequest(p *plan.Plan, service *plan.Service, like driver.ImageRequest) driver.ImageRequest {
	like.ImageSource = service.Source
	like.Extend = func(base image.Config) (build.Request, error) {
		service.Config = service.Over(base)
		dir := filepath.Join(i.dir, "bundled", "services", service.Name)
		steps := build.Request{Name: p.Recipe.Name + "-" + service.Name, Dockerfile: filepath.Join(dir, "Dockerfile"), Context: dir, Origin: p.Image.Devcontainer.File}
		text := fmt.Sprintf("ARG %s\nFROM $%[1]s AS service\nFROM scratch\nCOPY --from=service / %s/\n", build.BaseArg, service.Root)
		if filetree.ReadText(steps.Dockerfile) == text {
			return steps, nil
		}
		return steps, state.WriteFile(steps.Dockerfile, []byte(text))
	}
	return like
}
