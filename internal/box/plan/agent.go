package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/driver"
)

// A Site is a box that is about to boot.
type Site struct {
	Box, Place node.Node
	// Home is that of the box's user.
	Home string
	// Spec is complete, and may be added to.
	Spec *driver.Spec
}

// Furnish calls Additions.Furnish, if there is one.
func (p *Plan) Furnish(spec *driver.Spec, image driver.BootImage, box, place node.Node) error {
	furnish := p.Options.Additions.Furnish
	if furnish == nil {
		return nil
	}
	home, mustBeTold, err := p.home(image)
	if err != nil {
		return p.Wrap(err)
	}
	if mustBeTold {
		spec.Env = append(spec.Env, "HOME="+home)
	}
	return furnish(Site{Box: box, Place: place, Home: home, Spec: spec})
}

// addAgent adds what an agent block can reach. That is all that it names, whether or
// not the user has it today, so that one approval lasts.
func (g *grants) addAgent() {
	agent := g.plan.Recipe.Agent
	if agent == nil {
		return
	}
	paths := slices.Clone(agent.Copy)
	if agent.Instructions != "" {
		paths = append(paths, agent.Instructions)
	}
	for _, path := range paths {
		g.addForeign("read %s", path)
	}
	for _, s := range agent.Settings {
		if len(s.Take) > 0 {
			g.addForeign("read from %s the settings %s", s.File, strings.Join(s.Take, ", "))
		}
	}
	for _, folder := range agent.Folders {
		if folder.Variable != "" {
			g.addForeign("look for your %s where your variable $%s says", folder.Path, folder.Variable)
		}
	}
	g.addVariables(agent.Variables...)
	for _, name := range slices.Sorted(maps.Keys(agent.Keys)) {
		key := agent.Keys[name]
		hosts := strings.Join(key.Hosts, ", ")
		if key.URL != "" {
			hosts += ", or to the host in your variable $" + key.URL
		}
		g.addForeign("send the secret %s, from your variable $%[1]s, to %s", name, hosts)
	}
	if login := agent.Login; login != nil {
		hosts := cmp.Or(strings.Join(login.Hosts, ", "), "no further host")
		g.addForeign("hold and change the kept login of %s, and reach %s", g.plan.Recipe.AgentName(), hosts)
	}
	if len(agent.BackgroundHosts) > 0 {
		g.addForeign("be refused these hosts without a notice: %s", strings.Join(agent.BackgroundHosts, ", "))
	}
}
