package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/sys/userns"
)

// checkNeeds asks the target whether it can give the box all that the plan asks for.
func (p *Plan) checkNeeds(stateDir string) error {
	rules, err := p.Recipe.Egress.Rules()
	if err != nil {
		return err
	}
	image, err := p.Image.Choose(stateDir)
	if err != nil {
		return err
	}
	needs := driver.Needs{
		Image: &image, User: p.Recipe.User, Variables: slices.Sorted(maps.Keys(p.Recipe.Env)), Limits: p.Recipe.Resources, Dir: stateDir,
		Egress: rules.Mode, Secrets: len(p.secrets) > 0, HostPorts: len(p.Recipe.HostPorts) > 0, Ports: len(p.Recipe.Ports) > 0,
		Sockets: len(p.Sockets) > 0, Publish: p.Recipe.Publish, Nested: p.nestingNeeded(),
		Containers: len(p.Image.Devcontainer.OtherServices()) > 0,
	}
	for _, s := range p.Sources {
		needs.MountPoints = append(needs.MountPoints, s.BoxPath)
	}
	return p.Target.Check(context.Background(), needs)
}

// Spec returns what the plan's target boots. The caller adds the mounts and sockets,
// since their paths may depend on the box's node. Of two variables with one name, the later counts.
func (p *Plan) Spec(ctx context.Context, ref driver.Ref, image driver.BootImage, network Network, note func(message string)) (driver.Spec, error) {
	env, err := p.expandHome(image)
	if err != nil {
		return driver.Spec{}, p.Wrap(err)
	}
	var recipeEnv []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		recipeEnv = append(recipeEnv, name+"="+env[name])
	}
	added := p.Options.Additions
	spec := driver.Spec{
		Ref:          ref,
		Image:        image.Root,
		Env:          slices.Concat(image.Config.Env, network.env(), recipeEnv, []string{"DABS_NAME=" + ref.Instance}, added.Env),
		Workdir:      p.Workdir,
		User:         p.user(image),
		Network:      network.policy.WithAliases(added.Aliases),
		Ports:        network.ports,
		Publish:      p.Recipe.Publish,
		Limits:       p.Recipe.Resources,
		Mounts:       slices.Clone(added.Mounts),
		Links:        slices.Clone(added.Links),
		Sockets:      slices.Clone(added.Sockets),
		Detachable:   p.Stays(),
		Persistent:   p.Options.Mode == Persistent,
		KeepsChanges: p.Options.SetupIn != "" && p.Options.CheckedTree == "",
	}
	owner := "the box"
	if task := p.Options.Task; task != nil {
		owner = task.Name // several may start at once
	}
	for _, port := range spec.Ports {
		note(fmt.Sprintf("port %d of %s is at %s", port.Box, owner, port.Address()))
	}
	if err := p.addNesting(ctx, &spec, note); err != nil {
		return spec, err
	}
	p.noteSurprises(image, note)
	spec.Containers = p.Image.Devcontainer.containers()
	return spec, nil
}

func (p *Plan) user(image driver.BootImage) string {
	return cmp.Or(p.Recipe.User, image.Config.User, p.Options.Additions.User)
}

func (p *Plan) noteSurprises(image driver.BootImage, note func(message string)) {
	if search, set := p.Recipe.Env["PATH"]; set && !slices.ContainsFunc(strings.Split(search, ":"), driver.MeansPath) {
		note("the recipe's PATH replaces the image's: to add to it, write PATH: " + search + ":$PATH")
	}
	if !image.Root.Host && p.Target.Traits().MapsIDs && !userns.HasRange() {
		note("su and most package installs will fail, and chown will do nothing, because " + userns.ErrNoRange.Error())
	}
}
