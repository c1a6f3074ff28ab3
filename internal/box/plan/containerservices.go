package plan

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/compose"
	"paddock/internal/sys/state"
)

// servicesDir has a folder for each service in the box's image, with that service's own image in it.
// So what a service writes during a setup is a part of the warm state.
const servicesDir = "/.services"

// A Service is one of a dev container's Compose files.
type Service struct {
	*compose.Service
	// Root is where the box has its files. It is empty for the service that the box itself stands for.
	Root   string
	Source driver.ImageSource
	// Config is known once the image is open.
	Config image.Config
}

// resolveServices returns the image of the service that the box stands for.
func (s *ImageSource) resolveServices(name string) (own driver.ImageSource, err error) {
	c := s.Devcontainer
	locate := func(file string) (string, error) {
		s.noteLinks(file)
		return s.readLiteral(file)
	}
	project, err := compose.Read(c.Compose.Files, compose.Host{Locate: locate, Env: os.LookupEnv})
	if err != nil {
		return own, err
	}
	c.composeFiles = slices.Concat(project.Files, project.EnvFiles)
	s.variables = append(s.variables, project.HostVariables...)
	started, err := project.Started(c.Compose.Service, c.Compose.RunServices)
	if err != nil {
		return own, err
	}
	for _, written := range started {
		service := &Service{Service: written}
		request := build.Request{Name: name}
		if written.Name != c.Compose.Service {
			service.Root, request.Name = path.Join(servicesDir, written.Name), name+"-"+written.Name
		}
		if b := written.Build; b != nil {
			request.Dockerfile, request.Context, request.Target, request.Args = state.PathFrom(b.Context, b.Dockerfile), b.Context, b.Target, b.Args
		}
		if service.Source, err = s.resolveSource(written.Image, request); err != nil {
			return own, fmt.Errorf("the service %s: %w", written.Name, err)
		}
		c.Services = append(c.Services, service)
	}
	return c.ownService().Source, nil
}

// ownService is nil for a container without Compose files.
func (c *Container) ownService() *Service {
	for _, service := range c.Services {
		if service.Root == "" {
			return service
		}
	}
	return nil
}

// OtherServices are those that run beside the box's own. The container may be nil.
func (c *Container) OtherServices() []*Service {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Services), func(service *Service) bool { return service.Root == "" })
}

// Over lays what the Compose files say of a service over the settings of its image.
func (s *Service) Over(config image.Config) image.Config {
	config.Env = slices.Clone(config.Env)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		config.Env = append(config.Env, name+"="+s.Env[name])
	}
	config.User, config.WorkingDir = cmp.Or(s.User, config.User), cmp.Or(s.Workdir, config.WorkingDir)
	if s.Entrypoint != nil {
		config.Entrypoint, config.Cmd = s.Entrypoint, nil
	}
	if s.Command != nil {
		config.Cmd = s.Command
	}
	return config
}

// TCPPorts are those that the Compose files name for a service or, if they name none, its image does.
func (s *Service) TCPPorts() (ports []uint16) {
	named := slices.Concat(s.Ports, s.Exposed)
	if len(s.Ports) == 0 && s.Exposed == nil {
		named = slices.Sorted(maps.Keys(s.Config.ExposedPorts))
	}
	for _, written := range named {
		if port, err := strconv.ParseUint(strings.TrimSuffix(written, "/tcp"), 10, 16); err == nil {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}

// CheckPorts refuses two lasting services with one port. They share a loopback,
// so whichever came first would answer under both names.
func (c *Container) CheckPorts() error {
	owners := map[uint16]string{}
	for _, service := range c.OtherServices() {
		isAwaited := func(other *Service) bool { return other.DependsOn[service.Name] == compose.Completed }
		if slices.ContainsFunc(c.Services, isAwaited) {
			continue
		}
		for _, port := range service.TCPPorts() {
			if owner := owners[port]; owner != "" && owner != service.Name {
				return fmt.Errorf("the services %s and %s both have the port %d, and in a box only one can: move one to another port and name that under expose, "+
					"write `expose: []` for one that listens on none, or leave one out of runServices", owner, service.Name, port)
			}
			owners[port] = service.Name
		}
	}
	return nil
}

// containers describe the other services to a target. The container may be nil.
func (c *Container) containers() (containers []driver.Container) {
	for _, service := range c.OtherServices() {
		container := driver.Container{Root: service.Root, Names: service.names()}
		for _, volume := range service.Volumes {
			if v, isOfProject := c.viewOf(volume.Source, volume.Target); isOfProject && path.IsAbs(c.boxFolder) {
				container.Mounts = append(container.Mounts, driver.Mount{Source: path.Join(c.boxFolder, v.part), Target: v.target, ReadOnly: volume.ReadOnly})
			}
		}
		slices.SortStableFunc(container.Mounts, func(a, b driver.Mount) int { return len(a.Target) - len(b.Target) })
		containers = append(containers, container)
	}
	// All names lead to the one loopback, so it does not matter which container has the box's own.
	if len(containers) > 0 {
		containers[0].Names = append(containers[0].Names, c.ownService().names()...)
	}
	return containers
}

func (s *Service) names() []string {
	return slices.Concat([]string{s.Name}, s.Aliases, slices.Sorted(maps.Keys(s.Links)))
}
