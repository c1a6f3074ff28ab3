package dabs

import (
	"maps"
	"slices"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/front/term"
)

// nodeJSON is a node in every --json output.
type nodeJSON struct {
	ID       string       `json:"id"`
	Kind     node.Kind    `json:"kind"`
	Parent   string       `json:"parent"`
	State    string       `json:"state"`
	Active   bool         `json:"active"`
	Location string       `json:"location"`
	Holds    []node.Space `json:"holds"`
	Created  time.Time    `json:"created,omitzero"`
	Recipe   string       `json:"recipe,omitempty"`
	Instance string       `json:"instance,omitempty"`
	Driver   string       `json:"driver,omitempty"`
	Server   string       `json:"server,omitempty"`
	Git      string       `json:"git,omitempty"`
}

func describeNode(t *box.Tree) nodeJSON {
	n := nodeJSON{
		ID: t.ID, Kind: t.Kind, Parent: t.Parent, State: string(t.State), Active: t.Active, Location: box.Location(t.Node),
		Holds: append([]node.Space{}, t.Holds...), Created: t.Created, Recipe: t.Recipe, Instance: t.Instance, Driver: t.Driver,
	}
	if t.Server != "" {
		if n.Server = t.Target; t.State == box.StateUnknown {
			n.State = "unreachable"
		}
	}
	return n
}

// describeRecipe adds a row for each thing that a recipe sets.
func describeRecipe(table *term.Table, r recipe.Recipe) {
	if r.Image != nil {
		table.Field("image", r.Image.String())
		table.Field("egress", r.Egress.String())
	}
	table.Field("target", r.Target)
	table.Field("user", r.User)
	table.Field("workdir", r.Workdir)
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		table.Field("env", name+"="+r.Env[name])
	}
	for _, source := range r.Sources {
		kind, text, _ := source.Origin()
		if source.Path != "" {
			text += " -> " + source.Path
		}
		if source.ReadOnly {
			text += " (read-only)"
		}
		table.Field(string(kind), text)
		table.Field("exclude", term.Quote(source.Exclude...))
	}
	for _, socket := range r.Sockets {
		table.Field("socket", socket.Socket+" -> "+socket.Path)
	}
	describeConfinement(table, r.Confinement)
	table.Field("command", term.Quote(r.Command...))
}
