package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"paddock/internal/box/recipe"
	"paddock/internal/box/warm"
	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/devcontainer"
	"paddock/internal/image/feature"
	"paddock/internal/image/origin"
)

// A Container is a plan's dev container. containerfolders.go says where it has the
// project, containerservices.go reads its Compose files, and containerasks.go names what it does not get.
type Container struct {
	*devcontainer.Container
	// Services are in the order of their start. The box's own is among them.
	Services []*Service
	// Settings are known once the image is open.
	Settings devcontainer.Settings

	composeFiles []string
	// folder is the project on the host, and boxFolder where the box has it, if it does.
	folder, boxFolder string
	// views are the other paths of the box that are to show a part of the project.
	views []view
}

func (p *Plan) resolveContainer(name, written string) error {
	s := &p.Image
	s.noteLinks(written)
	file, err := s.read(written)
	if err == nil {
		file, err = devcontainer.Find(file)
	}
	if err == nil {
		s.noteLinks(file)
		file, err = s.readLiteral(file)
	}
	if err != nil {
		return err
	}
	c := &Container{folder: s.base, boxFolder: p.projectInBox()}
	if c.Container, err = devcontainer.Read(file, s.base, p.defaultWorkspace(c), os.LookupEnv); err != nil {
		return err
	}
	s.Devcontainer, s.variables = c, slices.Clone(c.HostVariables)
	var own driver.ImageSource
	if c.Compose != nil {
		own, err = s.resolveServices(name)
	} else {
		own, err = s.resolveSource(c.Image, build.Request{Name: name, Dockerfile: c.Dockerfile, Context: c.Context, Target: c.Target, Args: c.Args})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	s.reference, s.build = own.Reference, own.Build
	p.placeProject()
	return nil
}

// resolveSource resolves the build if that has a Dockerfile, and else the name.
func (s *ImageSource) resolveSource(name string, request build.Request) (driver.ImageSource, error) {
	if request.Dockerfile == "" {
		reference, err := origin.ParseRegistry(name)
		return driver.ImageSource{Reference: &reference, NeedsConfig: true}, err
	}
	s.noteLinks(request.Dockerfile)
	var dockerfileErr, contextErr error
	request.Dockerfile, dockerfileErr = s.readLiteral(request.Dockerfile)
	request.Context, contextErr = s.readLiteral(request.Context)
	return driver.ImageSource{Build: &request, NeedsConfig: true}, errors.Join(dockerfileErr, contextErr)
}

// FeatureRequest names the container's Features.
func (c *Container) FeatureRequest() feature.Request {
	return feature.Request{Container: c.Container, Within: c.folder}
}

// check refuses Features and services that cannot be made. The container may be nil.
func (c *Container) check() error {
	if c == nil {
		return nil
	}
	for _, service := range c.OtherServices() {
		if err := checkBuild(service.Source); err != nil {
			return fmt.Errorf("the service %s: %w", service.Name, err)
		}
	}
	return c.FeatureRequest().Check()
}

// MergeWith gives the settings of the container on an image with those Features.
func (c *Container) MergeWith(config image.Config, features *feature.Set) (devcontainer.Settings, error) {
	if own := c.ownService(); own != nil {
		config = own.Over(config)
	}
	settings, err := c.Merge(config, features.Settings())
	if err != nil {
		return settings, fmt.Errorf("%s: %w", c.File, err)
	}
	return settings, nil
}

// ApplyContainer lays the dev container's settings over its finished image's, and plans its creation.
func (p *Plan) ApplyContainer(config *image.Config, features *feature.Set, note func(message string)) (err error) {
	c := p.Image.Devcontainer
	if c.Settings, err = c.MergeWith(*config, features); err != nil {
		return err
	}
	config.Env, config.User = c.Settings.RemoteEnv, c.Settings.RemoteUser
	p.refuseAsks(note)
	p.Creation, p.CreationInputs = nil, nil
	if p.SetupIsOff() {
		return nil
	}
	for _, command := range c.Settings.Creation {
		p.Creation = append(p.Creation, warm.Step{Name: c.Describe(command), Argv: command.Argv(), Dir: c.Workdir()})
		for _, part := range command.Parts {
			p.CreationInputs = append(p.CreationInputs, p.filesNamedBy(part.Argv)...)
		}
	}
	return nil
}

// Describe names a lifecycle command in a message.
func (c *Container) Describe(command devcontainer.Command) string {
	if command.Source == c.File {
		return command.Key
	}
	return command.Key + " of " + command.Source
}

// Ports are those that the box is reached at: the recipe's, and its dev container's where the target can do that.
func (p *Plan) Ports() []string {
	added := p.containerPorts()
	if len(added) == 0 || p.Target.Check(context.Background(), driver.Needs{Ports: true}) != nil {
		return p.Recipe.Ports
	}
	return slices.Concat(p.Recipe.Ports, added)
}

// containerPorts each get a free port of the host, since tasks run side by side. Only the
// file's own count, as a label's are not known when a person is asked. dim has URLs instead.
func (p *Plan) containerPorts() (ports []string) {
	c := p.Image.Devcontainer
	if c == nil || p.Options.SetupIn != "" || p.Options.History != nil {
		return nil
	}
	wanted := map[int]bool{}
	for _, port := range c.Own.Ports {
		wanted[port.Box] = wanted[port.Box] || !port.UDP
	}
	for _, number := range slices.Sorted(maps.Keys(wanted)) {
		port := strconv.Itoa(number)
		isTaken := slices.ContainsFunc(p.Recipe.Ports, func(own string) bool { return recipe.BoxSide(own) == port })
		if wanted[number] && !isTaken {
			ports = append(ports, port)
		}
	}
	return ports
}
