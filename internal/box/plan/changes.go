package plan

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
	"paddock/internal/net/policy"
)

// A project can lay its word over a recipe of the user's, with a task block or with extends.
// These are the grants for what it changes there.

// TaskGrants lists what a person must approve of the task block that lies on the plan's recipe.
func (p *Plan) TaskGrants(stateDir string) trust.Request {
	task := p.Recipe.Task
	if task == nil {
		return trust.Request{}
	}
	g := grants{plan: p, foreign: true, base: task.Base, sensitive: sensitivePaths(stateDir)}
	g.addHosts(task.Below.Egress, p.Recipe.Egress)
	g.addTools(slices.DeleteFunc(slices.Clone(task.Tools), func(tool recipe.Tool) bool {
		return slices.ContainsFunc(task.Below.Tools, func(had recipe.Tool) bool { return had.Name == tool.Name })
	}))
	if task.Image != nil {
		g.addImage(p.Image)
	}
	if holdsUsersOwn(task.Below) {
		before := task.Below
		if task.Offered != nil {
			before.Image = p.Recipe.Image // the offer has asked about that
		}
		g.addSteering(before, p.Recipe.Recipe)
	}
	return trust.Request{Subject: TaskSubject(&task.TaskBlock), Grants: g.list}
}

// TaskSubject names a task block as who is trusted.
func TaskSubject(block *recipe.TaskBlock) string { return "the task block of " + block.Position.File }

// belowTask is the plan's recipe without the task block, which has grants of its own.
func (p *Plan) belowTask() recipe.Recipe {
	if task := p.Recipe.Task; task != nil {
		return task.Below
	}
	return p.Recipe.Recipe
}

// addExtension is for a project's recipe that gets something of the user's. Approval
// of that must not also cover each later change to where the box can send it.
func (g *grants) addExtension() {
	own, now := g.plan.Recipe.Own, g.plan.belowTask()
	switch {
	case !g.foreign:
		return
	case own != nil && holdsUsersOwn(*own):
	case now.Agent != nil && now.Agent.Login != nil:
		// A recipe can name a kept login without extending anything.
		own = &recipe.Recipe{Image: &recipe.Image{Name: driver.ShellImage}, Egress: &recipe.Egress{Mode: string(policy.None)}}
	default:
		return
	}
	g.addHosts(own.Egress, now.Egress)
	g.addSteering(*own, now)
}

// holdsUsersOwn reports whether a recipe's box has more than the project: a key, a login, a service or other files.
func holdsUsersOwn(r recipe.Recipe) bool {
	return r.Agent != nil || len(r.Secrets)+len(r.Sockets)+len(r.HostPorts) > 0 || slices.ContainsFunc(r.Sources, func(s recipe.Source) bool {
		_, written, _ := s.Origin()
		if filepath.IsLocal(written) && !strings.ContainsAny(written, "~$") {
			return false
		}
		path, err := recipe.ExpandHostPath(written, "/")
		return err != nil || path.Space == ""
	})
}

// addHosts adds what one egress reaches beyond another.
func (g *grants) addHosts(before, after *recipe.Egress) {
	had, _ := before.Rules() // the parser has checked both
	has, _ := after.Rules()
	switch {
	case had.Mode == policy.Open:
	case has.Mode == policy.Allow:
		for _, host := range has.Patterns {
			if !had.Covers(policy.Rules{Mode: policy.Allow, Patterns: []policy.Pattern{host}}) {
				g.add("reach " + host.String())
			}
		}
		if after.AllowsPackages() && !before.AllowsPackages() {
			g.add(trust.PackagesGrant)
		}
	case has.Mode == policy.Open:
		g.add("reach any host, with egress: open")
	case !had.Covers(has):
		g.add("reach any host but " + strings.Join(policy.Texts(has.Patterns), ", "))
	}
}

// addSteering adds the changes that decide which programs get hold of what a box has, and where they send it.
func (g *grants) addSteering(before, after recipe.Recipe) {
	if after.Image != nil && (before.Image == nil || describeImage(*before.Image) != describeImage(*after.Image)) {
		g.add("use the image " + describeImage(*after.Image) + ", whose programs get all that the box holds")
	}
	g.addSetup(before.Setup, after.Setup)
	for _, name := range slices.Sorted(maps.Keys(after.Env)) {
		was, wasSet := before.Env[name]
		if value := after.Env[name]; wasSet && value != was || !wasSet && steers(name, after) {
			g.add("set " + name + "=" + describePath(recipe.HostPath{Path: value}) + ", which can steer the programs that use what the box holds")
		}
	}
}

func describeImage(image recipe.Image) string {
	if image.Borrowed != nil {
		return image.Name + ", " + image.Borrowed.String()
	}
	return image.String()
}

// steers reports whether a variable can load code into a recipe's command, or redirect it.
// No such list is complete: the guards that hold are the egress and each secret's hosts.
func steers(name string, r recipe.Recipe) bool {
	name = strings.ToUpper(name)
	whole := []string{"PATH", "HOME", "SHELL", "ENV", "BASH_ENV", "ZDOTDIR", "GCONV_PATH", "HOSTALIASES", "NODE_OPTIONS", "NODE_PATH", "PYTHONHOME"}
	parts := []string{"PROXY", "BASE_URL", "API_BASE", "API_URL", "ENDPOINT", "CERT", "CA_BUNDLE", "SSL", "TLS"}
	// A variable is of a family if it starts with the same word, as ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY do.
	families := slices.AppendSeq([]string{"LD", "XDG", "BUN", "OTEL", "DABS"}, maps.Keys(r.Secrets))
	if agent := r.Agent; agent != nil {
		whole = append(whole, agent.Variables...)
		families = slices.AppendSeq(append(families, agent.Name), maps.Keys(agent.Keys))
		for _, key := range agent.Keys {
			families = append(families, key.URL)
		}
		for _, folder := range agent.Folders {
			families = append(families, folder.Variable)
		}
	}
	inFamily := func(member string) bool {
		word, _, _ := strings.Cut(strings.ToUpper(member), "_")
		return word != "" && strings.HasPrefix(name+"_", word+"_")
	}
	return slices.Contains(whole, name) || slices.ContainsFunc(families, inFamily) ||
		slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}
