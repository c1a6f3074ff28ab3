package recipe

import (
	"encoding/json"
	"slices"
	"strings"

	"paddock/internal/net/policy"
	"paddock/internal/sys/yamlfile"
)

// Packages is the word in an allow-list for the hosts that the user's package managers are set to use.
const Packages = "packages"

// Egress is where a box may connect: a mode, or else one of the lists. A recipe
// without one is open.
type Egress struct {
	Mode  string   `json:"mode,omitempty"`
	Allow []string `json:"allow,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

func (e *Egress) modeAndList() (policy.Mode, []string) {
	switch {
	case e == nil:
		return policy.Open, nil
	case len(e.Allow) > 0:
		return policy.Allow, e.Allow
	case len(e.Deny) > 0:
		return policy.Deny, e.Deny
	case e.Mode == "":
		return policy.Open, nil
	}
	return policy.Mode(e.Mode), nil
}

func (e *Egress) String() string {
	mode, list := e.modeAndList()
	return strings.TrimSpace(string(mode) + " " + strings.Join(list, ", "))
}

// AllowsPackages reports whether the setting is an allow-list with the word Packages.
func (e *Egress) AllowsPackages() bool { return e != nil && slices.Contains(e.Allow, Packages) }

// IsNone reports whether the box can connect to nothing.
func (e *Egress) IsNone() bool {
	mode, _ := e.modeAndList()
	return mode == policy.None
}

// Rules converts the setting for the network's policy. The given hosts take the place of the word Packages.
func (e *Egress) Rules(packageHosts ...string) (policy.Rules, error) {
	mode, list := e.modeAndList()
	if e.AllowsPackages() {
		list = slices.DeleteFunc(slices.Clone(list), func(host string) bool { return host == Packages })
		list = append(list, packageHosts...)
	}
	patterns, err := policy.ParsePatterns(list)
	return policy.Rules{Mode: mode, Patterns: patterns}, err
}

// MarshalJSON writes a mode as plain text, as in YAML.
func (e Egress) MarshalJSON() ([]byte, error) {
	if mode, list := e.modeAndList(); len(list) == 0 {
		return json.Marshal(mode)
	}
	return json.Marshal(egressFields{Allow: e.Allow, Deny: e.Deny})
}

type egressFields Egress

// UnmarshalJSON reads a mode or a mapping.
func (e *Egress) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Mode)
	}
	return json.Unmarshal(data, (*egressFields)(e))
}

func readEgress(n *yamlfile.Node, what string) (*Egress, error) {
	const forms = "egress must be open, none, {allow: [HOST...]} or {deny: [HOST...]}"
	if mode := policy.Mode(n.Value); mode == policy.Open || mode == policy.None {
		return &Egress{Mode: n.Value}, nil
	} else if len(n.Entries) == 0 {
		return nil, n.Errorf(forms)
	}
	for _, entry := range n.Entries {
		if entry.Key.Value == "http_proxy" {
			return nil, entry.Key.Errorf("http_proxy hooks are not supported: to add a credential to requests, " +
				"write secrets: {NAME: {from_env: VARIABLE, hosts: [HOST]}} in the recipe")
		}
	}
	e := &Egress{}
	if err := n.Fields(what, yamlfile.Into("allow", &e.Allow, readPatterns), yamlfile.Into("deny", &e.Deny, readPatterns)); err != nil {
		return nil, err
	}
	if len(e.Allow) > 0 && len(e.Deny) > 0 {
		return nil, n.Errorf("egress takes allow or deny, not both")
	}
	return e, nil
}

// readPatterns reads one or more host patterns.
func readPatterns(n *yamlfile.Node, what string) ([]string, error) {
	texts, err := readEach(n, what, func(text string) (string, error) {
		_, err := policy.ParsePattern(text)
		return text, err
	})
	if err == nil && len(texts) == 0 {
		err = n.Errorf("%s needs at least one host", what)
	}
	return texts, err
}

// readEach reads a list, or one value with commas in it.
func readEach[T any](n *yamlfile.Node, what string, parse func(string) (T, error)) (values []T, err error) {
	items := []*yamlfile.Node{n}
	if n.Kind != yamlfile.Scalar {
		if items, err = n.List(what); err != nil {
			return nil, err
		}
	}
	for _, item := range items {
		if item.Kind == yamlfile.Map {
			return nil, item.Errorf("this item of %s reads as a mapping: put it in quotes, with no space after the colon", what)
		}
		line, err := readLine(item, "each item of "+what)
		if err != nil {
			return nil, err
		}
		for text := range strings.SplitSeq(line, ",") {
			if text = strings.TrimSpace(text); text == "" {
				continue
			}
			value, err := parse(text)
			if err != nil {
				return nil, item.Errorf("%s: %w", what, err)
			}
			values = append(values, value)
		}
	}
	return values, nil
}
