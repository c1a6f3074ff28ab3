package plan

import (
	"fmt"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/tools"
	"paddock/internal/driver"
	"paddock/internal/sys/shell"
	"paddock/internal/sys/state"
)

// ForSetup plans the box in which this plan's setup runs, with its files in dir. That box
// has the image, user, variables, tools and network of this one, and no source but the given ones.
func (p *Plan) ForSetup(dir string, sources []Source) *Plan {
	added := p.Options.Additions
	setup := &Plan{
		Recipe: p.Recipe, ID: p.ID, TargetName: p.TargetName, Target: p.Target, Workdir: p.Workdir, Image: p.Image, Sources: sources,
		search: p.search, packages: p.packages,
		Options: Options{
			SetupIn: dir, SkipsStartCommands: true, NestIfAble: p.Options.NestIfAble, NestedVariable: p.Options.NestedVariable,
			Additions: Additions{User: added.User, HostSearchPath: added.HostSearchPath, Subject: added.Subject},
		},
	}
	r := &setup.Recipe
	r.Agent, r.Secrets, r.Sockets, r.Ports, r.Publish, r.Keep = nil, nil, nil, nil, false, false
	return setup
}

// Ground stands for what the results of a setup are of no use without: the target,
// the image, the user, and the path of the tree in the box.
func (p *Plan) Ground(image driver.BootImage, treePath string) string {
	var layers []string
	for _, dir := range image.Root.Layers {
		layers = append(layers, driver.LayerKey(dir))
	}
	return state.ShortHash(fmt.Sprintf("%q %t %q %q %q %q", p.TargetName, image.Root.Host, image.Root.Name, layers, p.user(image), treePath))
}

// Surroundings stands for the rest of what a setup's box has: variables, tools and the given sources.
func (p *Plan) Surroundings(image driver.BootImage, sources []Source) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%q %q\n", image.Config.Env, p.Recipe.Env)
	for _, s := range sources {
		fmt.Fprintf(&text, "%q %q\n", s.Host.Path, s.BoxPath)
	}
	if p.canShowTools() {
		// An agent's client is upgraded every few days, and no setup depends on it.
		needed := slices.DeleteFunc(slices.Clone(p.Recipe.Tools), func(tool recipe.Tool) bool {
			return p.Recipe.Agent != nil && slices.Index(p.Recipe.Command, tool.Name) == 0
		})
		text.WriteString(tools.Versions(needed, p.toolSearch(), image.Root.Host && p.Target.Traits().HostSystem))
	}
	return state.ShortHash(text.String())
}

// SetupBase is the folder of the project's file in which the setup is written. It is empty for the user's own.
func (p *Plan) SetupBase() string {
	switch task := p.Recipe.Task; {
	case task != nil && task.Setup != nil:
		return task.Base
	case p.Recipe.Layer == recipe.Project && (p.Recipe.Own == nil || p.Recipe.Own.Setup != p.Recipe.Setup):
		return p.Recipe.Base
	}
	return ""
}

// addSetup adds a setup that a project gives to a recipe of the user's. Like an image, it decides which programs the box has.
func (g *grants) addSetup(before, after *recipe.Setup) {
	if after.HasCommand() && (!before.HasCommand() || !slices.Equal(before.Run, after.Run)) {
		g.add("run the setup " + describePath(recipe.HostPath{Path: CommandText(after.Run)}) + ", which decides what programs the box has")
	}
}

// CommandText shows a command as it was written.
func CommandText(argv []string) string {
	if len(argv) == 3 && argv[0] == "sh" && (argv[1] == "-c" || argv[1] == "-ec") {
		return strings.TrimSpace(argv[2])
	}
	return shell.Line(argv...)
}

// MayHaveSetup reports whether a setup is written, or may come from a dev container or be inferred.
func (p *Plan) MayHaveSetup() bool {
	return p.Recipe.Setup.HasCommand() || p.Image.Devcontainer != nil || p.Options.Task != nil
}

// SetupIsOff reports whether the recipe says setup: false.
func (p *Plan) SetupIsOff() bool { return p.Recipe.Setup != nil && !p.Recipe.Setup.HasCommand() }
