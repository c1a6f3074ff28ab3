// Package plan resolves a recipe against this machine: its paths, image and
// secrets. From a Plan follow what a person must approve (grants.go), what its
// target must be able to do, and what that boots (both in spec.go).
package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/box/registries"
	"paddock/internal/box/tools"
	"paddock/internal/box/trust"
	"paddock/internal/box/warm"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/net/policy"
)

// A Plan is a recipe resolved against this machine. Making one changes nothing,
// and booting it uses exactly the paths that were shown and approved.
type Plan struct {
	Recipe  recipe.Entry // as written
	Options Options

	ID         string // of the new node
	Argv       []string
	TargetName string // see targets.RecordedName
	Workdir    string
	Image      ImageSource
	Sources    []Source
	Sockets    []Socket
	// ReadAt is when the recipe's files were read, in nanoseconds.
	ReadAt int64

	// Target and On are filled in when the plan is checked. On is an existing place that the box stands on.
	Target driver.Target
	On     *node.Node
	// Shown is the recipe as it was when a person was last asked to trust it.
	Shown trust.Definition
	// Made are the places that carrying out the plan has made.
	Made []node.Node

	// Creation are a dev container's steps, which run before the recipe's setup, and CreationInputs
	// the files that they depend on beside the usual ones. They are known once the image is open.
	Creation       []warm.Step
	CreationInputs []string
	// CreationIsLeft says that the box has no warm state for Creation to have run in, so it must run in the box itself.
	CreationIsLeft bool

	search   *tools.Search   // see toolSearch
	packages *registries.Set // see PackageHosts

	secrets      []secretSource
	secretValues []policy.Secret // those of secrets that have been read
}

// HasBox is false for a recipe that makes only places.
func (p *Plan) HasBox() bool { return p.Recipe.Image != nil }

// Stays reports whether the box outlives the command that boots it.
func (p *Plan) Stays() bool { return p.Recipe.Keep || p.Options.Mode != Foreground }

// Resolve expands a recipe's paths, which is enough to know its grants.
func Resolve(entry recipe.Entry, options Options) (*Plan, error) {
	p := &Plan{Recipe: entry, Options: options, Argv: slices.Concat(options.Additions.Wrapper, entry.Command, options.Extra), ID: options.Name}
	p.ReadAt = time.Now().UnixNano()
	p.TargetName = TargetName(entry, options)
	if p.ID == "" {
		p.ID = node.NewID(entry.Name)
	} else if err := node.CheckName(p.ID); err != nil {
		return nil, err
	}
	var err error
	if p.Workdir, err = recipe.ExpandBoxPath(cmp.Or(entry.Workdir, recipe.DefaultWorkdir), p.ID); err != nil {
		return nil, p.Wrap(err)
	}
	for _, written := range entry.Sources {
		s, err := p.resolveSource(written)
		if err != nil {
			return nil, p.WrapAt(written.Position, err)
		}
		p.Sources = append(p.Sources, s)
	}
	for _, written := range entry.Sockets {
		s, err := p.resolveSocket(written)
		if err != nil {
			return nil, p.WrapAt(written.Position, err)
		}
		p.Sockets = append(p.Sockets, s)
	}
	// A dev container has a say in where the sources go.
	if err := p.resolveImage(); err != nil {
		return nil, p.Wrap(err)
	}
	return p, p.resolveSecrets()
}

// TargetName returns the Plan.TargetName that a recipe will have.
func TargetName(entry recipe.Entry, options Options) string {
	return targets.RecordedName(cmp.Or(options.Target, entry.Target))
}

// Wrap makes an error name the recipe, and point at it. A nil error stays nil.
func (p *Plan) Wrap(err error) error { return p.WrapAt(p.Recipe.Position, err) }

// WrapAt is Wrap for one line of the recipe.
func (p *Plan) WrapAt(at recipe.Position, err error) error {
	if err == nil {
		return nil
	}
	subject := cmp.Or(p.Options.Additions.Subject, fmt.Sprintf("recipe %q", p.Recipe.Name))
	return at.Wrap(fmt.Errorf("%s: %w", subject, err))
}
