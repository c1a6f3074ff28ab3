package plan

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/image/origin"
	"paddock/internal/net/policy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/textfile"
)

// Definition describes the plan for the question whether a box has widened its
// recipe. The store has the periods in which boxes could write.
func (p *Plan) Definition(store trust.Store) trust.Definition {
	d := trust.Definition{
		Scope: p.Recipe.Scope(), Name: p.Recipe.Name, Local: p.Recipe.Layer == recipe.Project, Default: p.Recipe.IsDefault, Access: p.Access(), ReadAt: p.ReadAt,
		Periods: func(baseline trust.Baseline) []trust.WritePeriod { return store.PeriodsSince(baseline.At) },
	}
	for _, path := range slices.Concat(p.Recipe.Files, p.Image.definingFiles()) {
		d.Files = append(d.Files, path)
		// Behind a link, a box may write the file and not the link.
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			d.Files = append(d.Files, target)
		}
	}
	if p.Image.build != nil && !p.Options.Additions.ChosenImage {
		d.BuildInputs = p.Image.build.CommandInputs
	}
	if history := p.Options.History; history != nil {
		d.Revision = history.Revision
		d.Periods = func(baseline trust.Baseline) []trust.WritePeriod { return history.Since(baseline.Revision) }
		return d
	}
	if top, inRepository := gitrepo.Root(p.Recipe.Base); inRepository {
		for dir := d.Scope; dir != top && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			d.Outer = append(d.Outer, filepath.Dir(dir))
		}
	}
	return d
}

// Access is the network that the plan's box gets.
func (p *Plan) Access() trust.Access {
	if !p.HasBox() {
		return trust.Access{Egress: policy.Rules{Mode: policy.None}}
	}
	rules, _ := p.Recipe.Egress.Rules() // the parser has checked them
	access := trust.Access{Egress: rules, Packages: p.Recipe.Egress.AllowsPackages()}
	for _, text := range p.Recipe.Ports {
		port, _ := policy.ParseForward(text)
		access.Openings = append(access.Openings, fmt.Sprintf("be reached from this machine at its port %d", port.Box))
	}
	if p.Recipe.Publish {
		access.Openings = append(access.Openings, "publish services on this machine")
	}
	// With a History, a project's workspaces and CI runs share one baseline. Only
	// the workspaces have host ports and sockets, so those are left out of it.
	if p.Options.History == nil {
		for _, port := range p.Recipe.HostPorts {
			access.Openings = append(access.Openings, hostPortGrant(port))
		}
		for _, s := range p.Recipe.Sockets {
			access.Openings = append(access.Openings, "connect to the socket "+s.Socket)
		}
	}
	if rules.Mode != policy.Open && !p.Options.Additions.ChosenImage {
		access.Image = p.Image.digest()
	}
	return access
}

// definingFiles are those beside the recipe that say how the image is made.
func (s ImageSource) definingFiles() []string {
	var files []string
	if s.Devcontainer != nil {
		files = append(files, s.Devcontainer.File)
	}
	if s.build != nil {
		files = append(files, s.build.Dockerfile)
	}
	return append(files, s.links...)
}

// digest is a hash of what making the image does with the network. It is empty if that is nothing.
func (s ImageSource) digest() string {
	switch {
	case s.reference != nil && s.reference.Kind == origin.Registry:
		return s.reference.Name
	case s.build == nil:
		return ""
	}
	text, _ := textfile.Read(s.build.Dockerfile) // the build says what is wrong with it
	args, _ := json.Marshal(s.build.Args)
	return trust.Digest(fmt.Appendf(nil, "%q %q %s %s", s.build.Context, s.build.Target, args, text))
}
