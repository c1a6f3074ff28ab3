package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/image/devcontainer"
	"paddock/internal/sys/state"
)

// A dev container's files give its box no authority. The recipe can, which has its own grants.

// refuseAsks names all that the container asks for and does not get. It also takes away the
// entry points of Features that would fail without it.
func (p *Plan) refuseAsks(note func(message string)) {
	c := p.Image.Devcontainer
	var refused, remedies []string
	for _, ask := range slices.Concat(c.Settings.Asks, c.serviceAsks()) {
		remedy, isRefused := p.judge(ask)
		if ask.Key == devcontainer.Privileged || ask.Mount != nil && isRefused {
			c.Settings.Entrypoints = slices.DeleteFunc(c.Settings.Entrypoints, func(e devcontainer.Command) bool { return e.Source == ask.Source })
		}
		if !isRefused {
			continue
		}
		text := strings.Join(append([]string{ask.Key}, ask.Words...), " ")
		if ask.Source != c.File {
			text += " (" + ask.Source + ")"
		}
		refused = append(refused, text)
		if remedy != "" && !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	if len(refused) > 0 {
		note(fmt.Sprintf("%s: refused: %s", c.File, strings.Join(slices.Concat(refused, remedies), "; ")))
	}
	if left := p.notApplied(); len(left) > 0 {
		note(fmt.Sprintf("%s: not applied: %s", c.File, strings.Join(left, ", ")))
	}
}

// judge says whether the box goes without something, and how a recipe could give it.
func (p *Plan) judge(ask devcontainer.Ask) (remedy string, isRefused bool) {
	const forDocker = "for Docker in the box, give the recipe nested: true"
	switch m := ask.Mount; {
	case m != nil && m.Type != "bind":
		return "", false // a folder of the box's own
	case m != nil && strings.HasSuffix(m.Source, "/docker.sock"), ask.Key == devcontainer.Privileged:
		if p.Recipe.Nested != "" || p.Options.NestIfAble {
			return "", m != nil
		}
		return forDocker, true
	case m != nil:
		_, isOfProject := p.Image.Devcontainer.viewOf(m.Source, m.Target)
		return "to show the box a folder of yours, add it to the recipe's sources", !isOfProject
	case ask.Key == devcontainer.Initialize:
		return "a project's command never runs on this machine", true
	case ask.Key == "capAdd":
		// In any box a debugger can trace the programs that it starts.
		return "", strings.TrimPrefix(ask.Words[0], "CAP_") != "SYS_PTRACE"
	}
	return "", true
}

func (c *Container) serviceAsks() (asks []devcontainer.Ask) {
	for _, service := range c.Services {
		add := func(key string, words ...string) {
			asks = append(asks, devcontainer.Ask{Source: "the service " + service.Name, Key: key, Words: words})
		}
		if service.Privileged {
			add(devcontainer.Privileged)
		}
		for _, capability := range service.CapAdd {
			add("capAdd", capability)
		}
		for _, option := range service.SecurityOpt {
			add("securityOpt", option)
		}
		for _, setting := range service.Unsupported {
			add(setting)
		}
		for _, volume := range service.Volumes {
			if volume.IsBind() {
				add("volumes", volume.Source+":"+volume.Target)
				asks[len(asks)-1].Mount = &devcontainer.Mount{Type: "bind", Source: volume.Source, Target: volume.Target}
			}
		}
	}
	return asks
}

// notApplied lists what needs no authority, and still has no effect.
func (p *Plan) notApplied() []string {
	c := p.Image.Devcontainer
	left := slices.Clone(c.NotApplied)
	for _, service := range c.Services {
		for _, key := range service.NotApplied {
			left = append(left, key+" of the service "+service.Name)
		}
	}
	if p.Target == nil || p.Options.History != nil {
		return left
	}
	ports := p.Ports()
	for _, port := range c.Settings.Ports {
		number := strconv.Itoa(port.Box)
		if port.UDP || !slices.ContainsFunc(ports, func(open string) bool { return recipe.BoxSide(open) == number }) {
			left = append(left, port.Key+" "+number)
		}
	}
	return left
}

// VolumeFolders are those that stand for the container's volumes. They must exist, as commands count on that.
func (c *Container) VolumeFolders() (inProject, elsewhere []string) {
	var folders []string
	for _, ask := range c.Settings.Asks {
		if ask.Mount != nil && ask.Mount.Type != "bind" {
			folders = append(folders, ask.Mount.Target)
		}
	}
	if own := c.ownService(); own != nil {
		for _, volume := range own.Volumes {
			if !volume.IsBind() {
				folders = append(folders, volume.Target)
			}
		}
	}
	for _, folder := range folders {
		if c.boxFolder != "" && state.Within(folder, c.boxFolder) {
			inProject = append(inProject, folder)
		} else {
			elsewhere = append(elsewhere, folder)
		}
	}
	return inProject, elsewhere
}
