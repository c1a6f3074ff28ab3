// Package recipe reads recipes: what a box is made of and what it may reach.
package recipe

import (
	"fmt"

	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/yamlfile"
)

// A Recipe is one definition, as written. Its JSON is what a node records, and
// has the keys of the YAML.
//
// A new key starts with a field here, a line in keys and one in rules. docs/architecture.md has the other steps.
type Recipe struct {
	// Extends and Without direct the merge with another recipe. They are empty in its result.
	Extends string   `json:"extends,omitempty"`
	Without []string `json:"without,omitempty"`

	Description string            `json:"description,omitempty"`
	Image       *Image            `json:"image,omitempty"` // none makes only places
	Tools       []Tool            `json:"tools,omitempty"`
	Setup       *Setup            `json:"setup,omitempty"`
	Agent       *Agent            `json:"agent,omitempty"`
	Command     []string          `json:"command,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Workdir     string            `json:"workdir,omitempty"`
	User        string            `json:"user,omitempty"`
	Keep        bool              `json:"keep,omitempty"`
	Target      string            `json:"target,omitempty"`
	Egress      *Egress           `json:"egress,omitempty"`
	Sources     []Source          `json:"sources,omitempty"`
	Sockets     []Socket          `json:"sockets,omitempty"`
	Secrets     map[string]Secret `json:"secrets,omitempty"`
	Ports       []string          `json:"ports,omitempty"`
	HostPorts   []uint16          `json:"host_ports,omitempty"`
	Publish     bool              `json:"publish,omitempty"`
	Resources   cgroup.Limits     `json:"resources,omitzero"`
	Nested      string            `json:"nested,omitempty"` // docker, podman or AnyEngine
}

// keys says how each key of the YAML is read into the recipe.
func (r *Recipe) keys() []yamlfile.Field {
	return []yamlfile.Field{
		yamlfile.Into("extends", &r.Extends, readLine),
		yamlfile.Into("without", &r.Without, readWithout),
		yamlfile.Into("description", &r.Description, (*yamlfile.Node).Text),
		yamlfile.Into("image", &r.Image, readImage),
		yamlfile.Into("tools", &r.Tools, readTools),
		yamlfile.Into("setup", &r.Setup, readSetup),
		yamlfile.Into("agent", &r.Agent, readAgent),
		yamlfile.Into("command", &r.Command, readCommand),
		yamlfile.Into("env", &r.Env, readEnv),
		yamlfile.Into("workdir", &r.Workdir, readBoxPath),
		yamlfile.Into("user", &r.User, readUser),
		yamlfile.Into("keep", &r.Keep, (*yamlfile.Node).Bool),
		yamlfile.Into("target", &r.Target, readLine),
		yamlfile.Into("egress", &r.Egress, readEgress),
		yamlfile.Into("sources", &r.Sources, listOf(readSource)),
		yamlfile.Into("sockets", &r.Sockets, listOf(readSocket)),
		yamlfile.Into("secrets", &r.Secrets, readSecrets),
		yamlfile.Into("ports", &r.Ports, readForwards),
		yamlfile.Into("host_ports", &r.HostPorts, readHostPorts),
		yamlfile.Into("publish", &r.Publish, (*yamlfile.Node).Bool),
		yamlfile.Into("resources", &r.Resources, readResources),
		yamlfile.Into("nested", &r.Nested, readNested),
	}
}

// DefaultWorkdir is where commands start unless a recipe says otherwise.
const DefaultWorkdir = "/work"

// A Source puts something of the host's in the box. It has exactly one of the
// first four fields.
type Source struct {
	Mount    string   `json:"mount,omitempty"`
	Mkmount  string   `json:"mkmount,omitempty"`
	Copy     string   `json:"copy,omitempty"`
	Worktree string   `json:"worktree,omitempty"`
	Path     string   `json:"path,omitempty"`
	ReadOnly bool     `json:"ro,omitempty"`
	At       string   `json:"at,omitempty"`
	Exclude  []string `json:"exclude,omitempty"`
	Position Position `json:"-"`
	// Base is where its relative paths start, if it comes from a file with another than Entry.Base.
	Base string `json:"-"`
}

// A SourceKind is the key that holds a source's origin.
type SourceKind string

const (
	Mount    SourceKind = "mount"
	Mkmount  SourceKind = "mkmount"
	Copy     SourceKind = "copy"
	Worktree SourceKind = "worktree"
)

// Origin returns the source's kind and its host path as written.
func (s Source) Origin() (kind SourceKind, origin string, err error) {
	count := 0
	for candidate, value := range map[SourceKind]string{Mount: s.Mount, Mkmount: s.Mkmount, Copy: s.Copy, Worktree: s.Worktree} {
		if value != "" {
			kind, origin, count = candidate, value, count+1
		}
	}
	if count != 1 {
		return "", "", fmt.Errorf("a source needs exactly one of mount, mkmount, copy and worktree, and this has %d", count)
	}
	return kind, origin, nil
}

// A Socket offers a Unix socket of the host at a path in the box.
type Socket struct {
	Socket   string   `json:"socket"`
	Path     string   `json:"path"`
	Position Position `json:"-"`
	Base     string   `json:"-"` // see Source.Base
}

// A Position is a line of a recipe file; bundled recipes have none.
type Position struct {
	File string
	Line int
}

// Wrap makes an error point at the position.
func (p Position) Wrap(err error) error {
	if err == nil || p.File == "" {
		return err
	}
	return fmt.Errorf("%s:%d: %w", p.File, p.Line, err)
}
