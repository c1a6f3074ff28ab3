package box

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/state"
)

// Trust decides whether a plan may boot. A recipe needs a person's approval for
// what it reaches of the host, and for network that a box could have added to it.
type Trust struct {
	dir   string // ~/.dabs
	store trust.Store
	note  notifier
}

// Revoke takes back the approval of a TrustSubject, and reports whether there was one.
func (t *Trust) Revoke(subject string) (bool, error) { return t.store.Revoke(subject) }

// Request lists what a plan needs a person's approval for.
func (t *Trust) Request(p *Plan) trust.Request {
	request := t.lastingGrants(p)
	p.shown = t.definition(p)
	for _, gained := range t.approvalsFor(p).Widening(p.shown) {
		// The sentence that names the box takes the place of the plain one.
		request.Grants = slices.DeleteFunc(request.Grants, func(grant string) bool { return strings.HasPrefix(gained, grant+" (") })
		request.Grants = append(request.Grants, gained)
	}
	return request
}

// Approve allows what TrustRequest last listed for the plan.
func (t *Trust) Approve(p *Plan) error {
	if request := t.lastingGrants(p); len(request.Grants) > 0 {
		if err := t.approvalsFor(p).Approve(request); err != nil {
			return err
		}
	}
	return t.approvalsFor(p).Accept(p.shown.Scope, p.shown)
}

// lastingGrants are those that stay approved. A project's recipe needs them to
// reach beyond its own folder; anyone's needs them to hand over the home
// directory or Paddock's state.
func (t *Trust) lastingGrants(p *Plan) trust.Request {
	g := grants{plan: p, foreign: p.Layer == recipe.Project, precious: t.preciousPaths()}
	for _, s := range p.sources {
		access := "read and write"
		if s.ReadOnly || s.kind == recipe.Copy || s.kind == recipe.Worktree {
			access = "read"
		}
		g.addPath(access, s.origin)
		if s.At != "" && s.makesPlace() {
			g.addPath("create and later remove", s.at)
		}
	}
	if !p.Options.Fittings.ChosenImage {
		g.addImage(p.image)
	}
	for _, s := range p.sockets {
		g.addVariables(s.origin.Variables...)
		g.addForeign("connect to the socket %s", describePath(s.origin))
	}
	g.addConfinement()
	g.addNesting()
	if p.Options.Target == "" && p.target != targets.RecordedName(targets.LocalName) {
		g.addForeign("run on the target %s", p.Target)
	}
	if p.Shadows {
		g.addForeign("take the place of your own recipe %s", p.Name)
	}
	return trust.Request{Subject: TrustSubject(p.Entry), Grants: g.list}
}

// TrustSubject names who is trusted.
func TrustSubject(entry recipe.Entry) string {
	if entry.Layer == recipe.Project {
		return fmt.Sprintf("recipe %q of %s", entry.Name, entry.Position.File)
	}
	return fmt.Sprintf("%s recipe %q in %s", entry.Layer, entry.Name, entry.Base)
}

type preciousPath struct{ path, what string }

func (t *Trust) preciousPaths() []preciousPath {
	resolved := func(path string, _ error) string {
		if real, err := state.RealPath(path); err == nil {
			return real
		}
		return path
	}
	dabs, err := state.DabsDir()
	return []preciousPath{
		{resolved(filepath.Dir(dabs), err), "your home directory, with every key in it"},
		{t.dir, "Paddock's state"},
		{resolved(state.DimDir()), "Paddock's state"},
	}
}

// grants collects the sentences of a trust request.
type grants struct {
	plan     *Plan
	foreign  bool
	precious []preciousPath
	list     []string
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
	for _, precious := range g.precious {
		if state.Within(precious.path, origin.Path) {
			g.add(fmt.Sprintf("%s %s, which holds %s", access, describePath(origin), precious.what))
			return
		}
	}
	// A project that is the home directory does not make its keys the project's.
	isHome := state.Within(g.precious[0].path, g.plan.Base)
	if isHome || !state.Within(origin.Path, g.plan.Base) {
		g.addForeign("%s %s", access, describePath(origin))
	}
}

// describePath quotes a path only if it could pass for something else.
func describePath(origin recipe.HostPath) string {
	path := origin.Path
	if origin.Space != "" {
		path = filepath.Join("(a node's "+origin.Space+" space)", path)
	}
	if quoted := fmt.Sprintf("%q", path); quoted != `"`+path+`"` {
		return quoted
	}
	return path
}

// An UntrustedError is a plan that asks for more than a person has approved.
type UntrustedError struct{ trust.Request }

func (e *UntrustedError) Error() string {
	return fmt.Sprintf("%s is not trusted to %s", e.Subject, strings.Join(e.Grants, "; "))
}

// Require makes sure that a plan has the approval that it needs. If some is
// missing, ask may get it from a person. With no ask, or after a no, the result
// is an *UntrustedError.
func (t *Trust) Require(p *Plan, ask func(trust.Request) bool) error {
	if p.Options.TrustAll {
		return nil
	}
	store := t.approvalsFor(p)
	if store.Approved(t.lastingGrants(p)) && len(store.Widening(t.definition(p))) == 0 {
		return nil
	}
	request := t.Request(p)
	if ask == nil || !ask(request) {
		return &UntrustedError{request}
	}
	return t.Approve(p)
}
