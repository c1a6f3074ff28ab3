package box

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/image/origin"
	"paddock/internal/net/policy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// A History says who changed a recipe that comes from a commit. No box writes
// such a recipe in place, so the recorded write periods say nothing about it.
type History struct {
	// Approvals are those of the project that the commit belongs to.
	Approvals trust.Store
	Revision  string
	// Since lists what boxes have changed between an earlier revision and this one.
	Since func(revision string) []trust.WritePeriod
}

// definition describes a plan for the question whether a box has widened it.
func (t *Trust) definition(p *Plan) trust.Definition {
	d := trust.Definition{
		Scope: p.Scope(), Name: p.Name, Local: p.Layer == recipe.Project, Default: p.IsDefault, Access: p.access(), ReadAt: p.resolvedAt,
		Periods: func(baseline trust.Baseline) []trust.WritePeriod { return t.store.PeriodsSince(baseline.At) },
	}
	for _, path := range slices.Concat(p.Files, p.image.definingFiles()) {
		d.Files = append(d.Files, path)
		// Behind a link, a box may write the file and not the link.
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			d.Files = append(d.Files, target)
		}
	}
	if p.image.build != nil && !p.Options.Fittings.ChosenImage {
		d.BuildInputs = p.image.build.CommandInputs
	}
	if history := p.Options.History; history != nil {
		d.Revision = history.Revision
		d.Periods = func(baseline trust.Baseline) []trust.WritePeriod { return history.Since(baseline.Revision) }
		return d
	}
	if top, inRepository := gitrepo.Root(p.Base); inRepository {
		for dir := d.Scope; dir != top && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			d.Outer = append(d.Outer, filepath.Dir(dir))
		}
	}
	return d
}

func (p *Plan) access() trust.Access {
	if !p.HasBox() {
		return trust.Access{Egress: policy.Rules{Mode: policy.None}}
	}
	rules, _ := p.Egress.Rules() // the parser has checked them
	access := trust.Access{Egress: rules}
	for _, text := range p.Ports {
		port, _ := policy.ParseForward(text)
		access.Openings = append(access.Openings, fmt.Sprintf("be reached from this machine at its port %d", port.Box))
	}
	if p.Publish {
		access.Openings = append(access.Openings, "publish services on this machine")
	}
	// A project's workspaces and CI runs share one record, and only the former have these.
	if p.Options.History == nil {
		for _, port := range p.HostPorts {
			access.Openings = append(access.Openings, hostPortGrant(port))
		}
		for _, s := range p.Sockets {
			access.Openings = append(access.Openings, "connect to the socket "+s.Socket)
		}
	}
	if rules.Mode != policy.Open && !p.Options.Fittings.ChosenImage {
		access.Image = p.image.digest()
	}
	return access
}

// definingFiles are those beside the recipe that say how the image is made.
func (s imageSource) definingFiles() []string {
	var files []string
	if s.container != nil {
		files = append(files, s.container.File)
	}
	if s.build != nil {
		files = append(files, s.build.Dockerfile)
	}
	return append(files, s.links...)
}

// digest stands for what making the image does with the network. It is empty if that is nothing.
func (s imageSource) digest() string {
	switch {
	case s.reference != nil && s.reference.Kind == origin.Registry:
		return s.reference.Name
	case s.build == nil:
		return ""
	}
	text, _ := textfile.Read(s.build.Dockerfile) // the build says what is wrong with it
	args, _ := json.Marshal(s.build.Args)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s %s", s.build.Context, s.build.Target, args, text))
	return hex.EncodeToString(sum[:16])
}

// admit refuses a plan that lacks approval, and else notes it as the last boot
// of its recipe. What only TrustAll lets through is not noted, so it does not last.
func (t *Trust) admit(p *Plan) error {
	store, d := t.approvalsFor(p), t.definition(p)
	widened := len(store.Widening(d)) > 0
	switch {
	case !p.Options.TrustAll && (widened || !store.Approved(t.lastingGrants(p))):
		return &UntrustedError{t.Request(p)}
	case widened || store.IsCurrent(d):
		return nil
	case p.Options.History != nil:
		// Later changes are counted from this revision, so the record must survive a power cut.
		return store.Accept(d.Scope, d)
	}
	return store.AcceptUnsynced(d.Scope, append(t.unwidenedBeside(p), d)...)
}

// unwidenedBeside returns the other recipes of a plan's scope that need no
// question. They are noted before its box can change them, though they may never have been booted.
func (t *Trust) unwidenedBeside(p *Plan) []trust.Definition {
	registry, err := recipe.Load(t.dir, p.Base)
	if err == nil && p.Scope() != p.Base {
		_, _, err = registry.MergePath(p.Position.File)
	}
	if err != nil {
		return nil
	}
	var definitions []trust.Definition
	for _, entry := range registry.All() {
		if entry.Name == p.Name || entry.Scope() != p.Scope() {
			continue
		}
		// These say nothing of the network, and may need a variable that is not set now.
		entry.Sources, entry.Secrets = nil, nil
		other, err := Resolve(entry, Options{})
		if err != nil {
			continue
		}
		other.resolvedAt = p.resolvedAt
		if d := t.definition(other); len(t.store.Widening(d)) == 0 {
			definitions = append(definitions, d)
		}
	}
	return definitions
}

// beginWrites records what a box that is about to start can write.
func (t *Trust) beginWrites(p *Plan, box node.Node, grants []privategit.Grant) error {
	period := trust.WritePeriod{Writer: "the box " + box.ID, Egress: []policy.Rules{p.access().Egress}}
	var recipeFiles []string
	for _, grant := range grants {
		if !grant.ReadOnly {
			period.Folders = append(period.Folders, grant.Source)
			recipeFiles = append(recipeFiles, recipe.FilesIn(grant.Source)...)
		}
	}
	if len(period.Folders) == 0 {
		return nil
	}
	return t.store.Begin(box.Folder, period, recipeFiles...)
}

// beginLanding makes what a landing changes count as written by the boxes that
// worked on the place. The caller must call end after it.
func (t *Trust) beginLanding(place node.Node) (end func(), err error) {
	// The whole machine, as the branch may be checked out anywhere.
	return t.passOn(place, trust.WritePeriod{Writer: "the work landed from " + place.ID, Folders: []string{"/"}, Reviewed: true})
}

// beginFork is beginLanding for the files that a fork of the place gets.
func (t *Trust) beginFork(place node.Node, folder string) (end func(), err error) {
	return t.passOn(place, trust.WritePeriod{Writer: "a box on " + place.ID, Folders: []string{folder}})
}

// passOn begins a write period in the name of the boxes that could write a place, if
// there were any. The caller holds the place's lock.
func (t *Trust) passOn(place node.Node, period trust.WritePeriod) (end func(), err error) {
	files, err := state.RealPath(placePath(place))
	if err != nil {
		return nil, err
	}
	for _, earlier := range t.store.PeriodsSince(place.Created.UnixNano()) {
		if slices.ContainsFunc(earlier.Folders, func(folder string) bool { return state.Within(folder, files) }) {
			period.AddEgress(earlier.Egress)
		}
	}
	if len(period.Egress) == 0 {
		return func() {}, nil
	}
	return func() { t.endWrites(place) }, t.store.Begin(place.Folder, period)
}

// endWrites only warns of a failure: the period then stays open, which is the safe side.
func (t *Trust) endWrites(n node.Node) {
	if err := t.store.End(n.Folder); err != nil {
		t.note(fmt.Sprintf("warning: cannot record that %s writes no more: %v", n.ID, err))
	}
}

// approvalsFor returns the store that decides on a plan.
func (t *Trust) approvalsFor(p *Plan) trust.Store {
	if history := p.Options.History; history != nil {
		return history.Approvals
	}
	return t.store
}
