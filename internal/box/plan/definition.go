package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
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
	if (p.Image.build != nil || p.Image.Devcontainer != nil) && !p.Options.Additions.ChosenImage {
		d.BuildInputs = p.Image.buildInputs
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
	for _, text := range slices.Concat(p.Recipe.Ports, p.containerPorts()) {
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

// sources are the box's own image, and those of its dev container's services.
func (s ImageSource) sources() []driver.ImageSource {
	sources := []driver.ImageSource{{Reference: s.reference, Build: s.build}}
	for _, service := range s.Devcontainer.OtherServices() {
		sources = append(sources, service.Source)
	}
	return sources
}

// definingFiles are those beside the recipe that say how the image is made.
func (s ImageSource) definingFiles() []string {
	var files []string
	if c := s.Devcontainer; c != nil {
		files = append([]string{c.File}, c.composeFiles...)
	}
	for _, source := range s.sources() {
		if source.Build != nil {
			files = append(files, source.Build.Dockerfile)
		}
	}
	return append(files, s.links...)
}

// buildInputs lists the files that making the image runs or reads while it has a network, with their change times.
func (s ImageSource) buildInputs() map[string]int64 {
	inputs := map[string]int64{}
	if s.Devcontainer != nil {
		inputs = s.Devcontainer.FeatureRequest().LocalFiles()
	}
	for _, source := range s.sources() {
		if source.Build != nil {
			maps.Copy(inputs, source.Build.CommandInputs())
		}
	}
	return inputs
}

// digest is a hash of what making the image does with the network. It is empty if that is nothing.
func (s ImageSource) digest() string {
	var parts []string
	for _, source := range s.sources() {
		parts = append(parts, digestOf(source))
	}
	if c := s.Devcontainer; c != nil && len(c.Features) > 0 {
		features, _ := json.Marshal(c.Features)
		parts = append(parts, trust.Digest(features))
	}
	return strings.Join(parts, " ")
}

func digestOf(source driver.ImageSource) string {
	switch {
	case source.Reference != nil && source.Reference.Kind == origin.Registry:
		return source.Reference.Name
	case source.Build == nil:
		return ""
	}
	text, _ := textfile.Read(source.Build.Dockerfile) // the build says what is wrong with it
	args, _ := json.Marshal(source.Build.Args)
	return trust.Digest(fmt.Appendf(nil, "%q %q %s %s", source.Build.Context, source.Build.Target, args, text))
}
