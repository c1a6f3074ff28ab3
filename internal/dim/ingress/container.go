package ingress

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/refusal"
)

// inspectAll describes every running container. A container that ends between
// its two commands fails the second, which still describes the rest.
const inspectAll = `engine=${DIM_NESTED_ENGINE:-$(command -v docker || command -v podman)}
[ -n "$engine" ] && ids=$("$engine" ps -q) || exit
if [ -n "$ids" ]; then "$engine" inspect $ids || true; else echo []; fi`

// inspectInside runs a script in one of the workspace's containers.
const inspectInside = `exec "${DIM_NESTED_ENGINE:-$(command -v docker || command -v podman)}" exec "$1" sh -c "$2"`

// A container is what Docker and Podman both say of one. The workspace can
// forge all of it.
type container struct {
	ID, Name        string
	Config          struct{ Labels map[string]string }
	HostConfig      struct{ NetworkMode string }
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress string }
		Ports    map[string][]struct{ HostIP, HostPort string }
	}
}

func (d *upstream) findContainer(ctx context.Context) (endpoint, error) {
	all, err := d.inspect(ctx, "the workspace", inspectAll)
	if err != nil {
		return endpoint{}, err
	}
	outer, err := pick(all, d.Containers[0])
	if err != nil {
		return endpoint{}, err
	}
	at := endpoint{port: uint16(d.Port)}
	if at.address, err = outer.address(all); err != nil || len(d.Containers) == 1 {
		return at, err
	}
	if all, err = d.inspect(ctx, d.Containers[0], inspectInside, outer.ID, inspectAll); err != nil {
		return at, err
	}
	inner, err := pick(all, d.Containers[1])
	if err == nil {
		at.port, err = inner.published(at.port)
	}
	return at, err
}

func (d *upstream) inspect(ctx context.Context, where, script string, args ...string) (all []container, err error) {
	output, err := d.workspaces.Output(ctx, d.workspace, append([]string{"sh", "-c", script, "sh"}, args...)...)
	if errors.Is(err, driver.ErrGone) {
		return nil, err
	}
	if err != nil || json.Unmarshal(output, &all) != nil {
		return nil, refusal.New("no Docker or Podman answers in %s", where)
	}
	return all, nil
}

func (c container) name() string { return strings.TrimPrefix(c.Name, "/") }

// serves says whether Compose runs the container as that service. The service's
// label is not enough: any container inherits it from an image that Compose built.
func (c container) serves(service string) bool {
	label := func(name string) string { return c.Config.Labels["com.docker.compose."+name] }
	return label("service") == service && label("container-number") != "" && label("oneoff") != "True"
}

// pick finds a container by its name, or else as the only one of a Compose service.
func pick(all []container, name string) (container, error) {
	var service []container
	for _, c := range all {
		if c.name() == name {
			return c, nil
		}
		if c.serves(name) {
			service = append(service, c)
		}
	}
	switch len(service) {
	case 0:
		return container{}, refusal.NotFound("no container or Compose service named %s is running", name)
	case 1:
		return service[0], nil
	}
	return container{}, refusal.New("the Compose service %s has %d containers: name one, such as %s", name, len(service), service[0].name())
}

// address returns the zero address for a container on the workspace's own network.
func (c container) address(all []container) (netip.Addr, error) {
	if id, shared := strings.CutPrefix(c.HostConfig.NetworkMode, "container:"); shared {
		if i := slices.IndexFunc(all, func(other container) bool { return other.ID == id || other.name() == id }); i >= 0 {
			c = all[i]
		}
	}
	if c.HostConfig.NetworkMode == "host" {
		return netip.Addr{}, nil
	}
	for _, network := range slices.Sorted(maps.Keys(c.NetworkSettings.Networks)) {
		if address, err := netip.ParseAddr(c.NetworkSettings.Networks[network].IPAddress); err == nil {
			return address, nil
		}
	}
	return netip.Addr{}, refusal.New("the container %s is on no network", c.name())
}

// published is the port of the container's parent that leads to its own.
func (c container) published(port uint16) (uint16, error) {
	if c.HostConfig.NetworkMode == "host" {
		return port, nil
	}
	for _, binding := range c.NetworkSettings.Ports[fmt.Sprint(port, "/tcp")] {
		address, _ := netip.ParseAddr(binding.HostIP)
		if number, err := policy.ParsePort(binding.HostPort); err == nil && !address.IsLoopback() {
			return number, nil
		}
	}
	return 0, refusal.New("the container %s must publish port %d on all of its parent's addresses, as -p %[2]d does", c.name(), port)
}
