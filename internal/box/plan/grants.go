package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver/targets"
	"paddock/internal/image/origin"
	"paddock/internal/sys/state"
)

// Grants lists what a person must approve once, and which then stays approved. A
// project's recipe needs a grant to reach beyond its own folder. Any recipe needs
// one to hand over the home directory or Paddock's state.
func (p *Plan) Grants(stateDir string) trust.Request {
	g := grants{plan: p, foreign: p.Recipe.Layer == recipe.Project, base: p.Recipe.Base, sensitive: sensitivePaths(stateDir)}
	for _, s := range p.Sources {
		access := "read and write"
		if s.ReadOnly || s.Kind == recipe.Copy || s.Kind == recipe.Worktree {
			access = "read"
		}
		g.addPath(access, s.Host)
		if s.At != "" && s.MakesPlace() {
			g.addPath("create and later remove", s.Destination)
		}
	}
	if task := p.Recipe.Task; !p.Options.Additions.ChosenImage && (task == nil || task.Image == nil) {
		g.addImage(p.Image)
	}
	if g.foreign {
		g.addTools(p.belowTask().Tools)
	}
	for _, s := range p.Sockets {
		g.addVariables(s.Host.Variables...)
		g.addForeign("connect to the socket %s", describePath(s.Host))
	}
	g.addNetwork()
	g.addAgent()
	g.addExtension()
	g.addNesting()
	if p.Options.Target == "" && p.TargetName != targets.RecordedName(targets.LocalName) {
		g.addForeign("run on the target %s", p.Recipe.Target)
	}
	switch p.Recipe.Shadows {
	case recipe.Global:
		g.addForeign("take the place of your own recipe %s", p.Recipe.Name)
	case recipe.Bundled:
		g.addForeign("take the place of the bundled recipe %s", p.Recipe.Name)
	}
	return trust.Request{Subject: TrustSubject(p.Recipe), Grants: g.list}
}

// TrustSubject names who is trusted.
func TrustSubject(entry recipe.Entry) string {
	if entry.Layer == recipe.Project {
		return fmt.Sprintf("recipe %q of %s", entry.Name, entry.Position.File)
	}
	return fmt.Sprintf("%s recipe %q in %s", entry.Layer, entry.Name, entry.Base)
}

type sensitivePath struct{ path, what string }

// sensitivePaths starts with the home directory, which is the one that holds ~/.dabs.
func sensitivePaths(stateDir string) []sensitivePath {
	dabs, _ := state.DabsDir()
	dim, _ := state.DimDir()
	return []sensitivePath{
		{state.RealPathOrSame(filepath.Dir(dabs)), "your home directory, with every key in it"},
		{stateDir, "Paddock's state"},
		{state.RealPathOrSame(dim), "Paddock's state"},
	}
}

// grants collects the sentences of a trust request.
type grants struct {
	plan      *Plan
	foreign   bool   // the recipe is a project's, and so may be someone else's
	base      string // the project's folder
	sensitive []sensitivePath
	list      []string
}

func (g *grants) add(grant string) {
	if !slices.Contains(g.list, grant) {
		g.list = append(g.list, grant)
	}
}

// addForeign adds what only someone else's recipe must ask for.
func (g *grants) addForeign(format string, args ...any) {
	if g.foreign {
		g.add(fmt.Sprintf(format, args...))
	}
}

func (g *grants) addVariables(names ...string) {
	for _, name := range names {
		g.addForeign("use your variable $%s", name)
	}
}

func (g *grants) addPath(access string, origin recipe.HostPath) {
	g.addVariables(origin.Variables...)
	if origin.Space != "" {
		return
	}
	for _, sensitive := range g.sensitive {
		if state.Within(sensitive.path, origin.Path) {
			g.add(fmt.Sprintf("%s %s, which holds %s", access, describePath(origin), sensitive.what))
			return
		}
	}
	// A project that is the home directory does not make its keys the project's.
	isHome := state.Within(g.sensitive[0].path, g.base)
	if isHome || !state.Within(origin.Path, g.base) {
		g.addForeign("%s %s", access, describePath(origin))
	}
}

// describePath quotes a path only if it could pass for something else.
func describePath(origin recipe.HostPath) string {
	path := origin.Path
	if origin.Space != "" {
		path = filepath.Join("(a node's "+origin.Space+" space)", path)
	}
	if quoted := strconv.Quote(path); quoted != `"`+path+`"` {
		return quoted
	}
	return path
}

func (g *grants) addNetwork() {
	for _, s := range g.plan.secrets {
		if _, written := g.plan.Recipe.Secrets[s.name]; !written {
			continue // see addAgent
		}
		g.addVariables(s.file.Variables...)
		g.addForeign("send the secret %s, %s, to %s", s.name, s.describeSource(), strings.Join(s.Hosts, ", "))
	}
	for _, port := range g.plan.Recipe.HostPorts {
		g.addForeign("%s", hostPortGrant(port))
	}
}

func hostPortGrant(port uint16) string {
	return fmt.Sprintf("connect to port %d on this machine's loopback", port)
}

// addNesting needs approval for a user's own recipe too. The kernel lets a
// process in another mount namespace rename a mount point, and so a covered .git.
func (g *grants) addNesting() {
	if g.plan.Recipe.Nested == "" {
		return
	}
	g.addForeign("run a container engine, which opens more of the kernel to the box")
	for _, s := range g.plan.Sources {
		if !s.ReadOnly && s.Host.Space == "" {
			g.add(fmt.Sprintf("use a nested engine, which can get round the guard on any .git in %s", describePath(s.Host)))
		}
	}
}

// addImage adds what making the image takes from the host.
func (g *grants) addImage(s ImageSource) {
	for _, path := range s.reads {
		g.addPath("read, for its image,", path)
	}
	g.addVariables(s.variables...)
	if s.reference != nil && s.reference.Kind == origin.DockerDaemon {
		g.addForeign("read the image %s from your Docker daemon", s.reference.Name)
	}
}
