package box

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/userns"
)

// specFor turns a plan into what its target boots. Of two variables with one name, the later counts.
func (l *Launcher) specFor(ctx context.Context, p *Plan, inputs bootInputs, box, place node.Node) (spec driver.Spec, err error) {
	image := inputs.image
	recipeEnv, err := p.settleHome(image)
	if err != nil {
		return spec, p.fault(p.Position, err)
	}
	spec = driver.Spec{
		Ref: refOf(box), Image: image.Root, Env: slices.Clone(image.Config.Env), Workdir: p.workdir, User: cmp.Or(p.User, image.Config.User),
		Limits: p.Resources, Detachable: p.stays(), Persistent: box.Persistent,
	}
	l.addNetwork(&spec, p, inputs)
	spec.Env = append(spec.Env, recipeEnv...)
	spec.Env = append(append(spec.Env, p.fleetEnv...), "DABS_NAME="+box.Instance)
	p.Options.Fittings.addTo(&spec)
	if err := p.addNesting(ctx, &spec, l.note); err != nil {
		return spec, err
	}
	if err := l.addMounts(ctx, &spec, p, box, place); err != nil {
		return spec, err
	}
	addMountedPath(&spec, image)
	for _, s := range p.sockets {
		path, err := locate(s.origin, box, place)
		if err == nil {
			err = checkSocket(path)
		}
		if err != nil {
			return spec, p.fault(s.Position, err)
		}
		spec.Sockets = append(spec.Sockets, driver.Socket{Source: path, Target: s.target})
	}
	return spec, nil
}

func (l *Launcher) noteSurprises(p *Plan, image driver.BootImage) {
	if search, set := p.Env["PATH"]; set && !slices.ContainsFunc(strings.Split(search, ":"), driver.MeansPath) {
		l.note("the recipe's PATH replaces the image's: to add to it, write PATH: " + search + ":$PATH")
	}
	if !image.Root.Host && p.driver.Traits().MapsIDs && !userns.HasRange() {
		l.note("su and most package installs will fail, and chown will do nothing, because " + userns.ErrNoRange.Error())
	}
}

// addNetwork comes after the image's variables and before the recipe's.
func (l *Launcher) addNetwork(spec *driver.Spec, p *Plan, inputs bootInputs) {
	spec.Network, spec.Ports, spec.Publish = inputs.policy, inputs.ports, p.Publish
	spec.AuthorityCache = filepath.Join(l.dir, driver.AuthorityCacheName)
	if len(spec.Network.Secrets) > 0 {
		spec.Env = append(spec.Env, authority.Env()...)
	}
	for _, s := range spec.Network.Secrets {
		spec.Env = append(spec.Env, s.Name+"="+s.Placeholder)
	}
	for _, port := range spec.Ports {
		l.note(fmt.Sprintf("port %d of the box is at %s", port.Box, port.Address()))
	}
}
