package box

import (
	"fmt"
	"slices"
	"strings"

	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
)

// Trust decides whether a plan may boot. A recipe needs a person's approval for
// what it reaches of the host, and for network that a box could have added to it.
type Trust struct {
	dir   string // ~/.dabs
	store trust.Store
	note  notifier
}

// An UntrustedError is a plan that asks for more than a person has approved.
type UntrustedError struct{ trust.Request }

func (e *UntrustedError) Error() string {
	return fmt.Sprintf("%s is not trusted to %s", e.Subject, strings.Join(e.Grants, "; "))
}

// Require makes sure that a plan has the approval that it needs. If some is
// missing, ask may get it from a person. With no ask, or after a no, the result
// is an *UntrustedError.
func (t *Trust) Require(p *plan.Plan, ask func(trust.Request) bool) error {
	if request := p.TaskGrants(t.dir); !p.Options.TrustAll && !t.store.Approved(request) {
		if ask == nil || !ask(request) {
			return &UntrustedError{request}
		}
		if err := t.store.ApproveMore(request); err != nil {
			return err
		}
	}
	store := t.approvalsFor(p)
	if p.Options.TrustAll || (store.Approved(p.Grants(t.dir)) && len(store.Widening(p.Definition(t.store))) == 0) {
		return nil
	}
	request := t.Request(p)
	if ask == nil || !ask(request) {
		return &UntrustedError{request}
	}
	return t.Approve(p)
}

// Request lists what a plan needs a person's approval for.
func (t *Trust) Request(p *plan.Plan) trust.Request {
	request := p.Grants(t.dir)
	p.Shown = p.Definition(t.store)
	for _, gained := range t.approvalsFor(p).Widening(p.Shown) {
		// The sentence that names the box takes the place of the plain one.
		request.Grants = slices.DeleteFunc(request.Grants, func(grant string) bool { return strings.HasPrefix(gained, grant+" (") })
		request.Grants = append(request.Grants, gained)
	}
	return request
}

// Approve allows what Request last listed for the plan.
func (t *Trust) Approve(p *plan.Plan) error {
	if request := p.Grants(t.dir); len(request.Grants) > 0 {
		if err := t.approvalsFor(p).Approve(request); err != nil {
			return err
		}
	}
	return t.approvalsFor(p).Accept(p.Shown.Scope, p.Shown)
}

// ApproveTaskOn allows all that one task block asks for in any of the plans, and returns that. It asks
// different things of different recipes, so what it was allowed before stays.
func (t *Trust) ApproveTaskOn(plans []*plan.Plan) (all trust.Request, err error) {
	var widened []trust.Definition
	for _, p := range plans {
		if p.Recipe.Task == nil {
			continue
		}
		request, d := p.TaskGrants(t.dir), p.Definition(t.store)
		gained := t.store.Widening(d)
		if len(gained) > 0 {
			widened = append(widened, d)
		}
		all.Subject = request.Subject
		for _, grant := range slices.Concat(request.Grants, gained) {
			if !slices.Contains(all.Grants, grant) {
				all.Grants = append(all.Grants, grant)
			}
		}
	}
	if len(all.Grants) == 0 {
		return all, nil
	}
	for _, d := range widened {
		if err := t.store.Accept(d.Scope, d); err != nil {
			return all, err
		}
	}
	return all, t.store.ApproveMore(all)
}

// Revoke takes back the approval of a TrustSubject, and reports whether there was one.
func (t *Trust) Revoke(subject string) (bool, error) { return t.store.Revoke(subject) }

// admit refuses a plan that lacks approval, and else notes it as the last boot
// of its recipe. What only TrustAll lets through is not noted, so it does not last.
func (t *Trust) admit(p *plan.Plan) error {
	store, d := t.approvalsFor(p), p.Definition(t.store)
	widened := len(store.Widening(d)) > 0
	switch task := p.TaskGrants(t.dir); {
	case !p.Options.TrustAll && !t.store.Approved(task):
		return &UntrustedError{task}
	case !p.Options.TrustAll && (widened || !store.Approved(p.Grants(t.dir))):
		return &UntrustedError{t.Request(p)}
	case widened || store.IsCurrent(d):
		return nil
	case p.Options.History != nil:
		// Later changes are counted from this revision, so the record must survive a power cut.
		return store.Accept(d.Scope, d)
	}
	return store.AcceptUnsynced(d.Scope, append(t.unwidenedBeside(p), d)...)
}

// unwidenedBeside returns the other recipes of a plan's scope that no box has
// widened. They get a baseline before this box can change them, even if they were never booted.
func (t *Trust) unwidenedBeside(p *plan.Plan) []trust.Definition {
	registry, err := recipe.Load(t.dir, p.Recipe.Base)
	if err == nil && p.Recipe.Scope() != p.Recipe.Base {
		_, _, err = registry.MergePath(p.Recipe.Position.File)
	}
	if err != nil {
		return nil
	}
	var definitions []trust.Definition
	for _, entry := range registry.AllButBundledAgents() {
		if entry.Name == p.Recipe.Name || entry.Scope() != p.Recipe.Scope() {
			continue
		}
		// These say nothing of the network, and may need a variable that is not set now.
		entry.Sources, entry.Secrets = nil, nil
		other, err := plan.Resolve(entry, plan.Options{})
		if err != nil {
			continue
		}
		other.ReadAt = p.ReadAt
		if d := other.Definition(t.store); len(t.store.Widening(d)) == 0 {
			definitions = append(definitions, d)
		}
	}
	return definitions
}

// approvalsFor returns the store that decides on a plan.
func (t *Trust) approvalsFor(p *plan.Plan) trust.Store {
	if history := p.Options.History; history != nil {
		return history.Approvals
	}
	return t.store
}
