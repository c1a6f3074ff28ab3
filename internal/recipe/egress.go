package recipe

import (
	"encoding/json"

	"paddock/internal/yamlfile"
)

// Egress is where a box may connect. A recipe without one is open.
type Egress struct {
	Mode string `json:"mode,omitempty"`
}

// The modes.
const (
	EgressOpen = "open"
	EgressNone = "none"
)

func (e *Egress) String() string {
	if e == nil || e.Mode == "" {
		return EgressOpen
	}
	return e.Mode
}

// MarshalJSON writes a mode as plain text, as in YAML.
func (e Egress) MarshalJSON() ([]byte, error) { return json.Marshal(e.Mode) }

// UnmarshalJSON reads a mode or a mapping.
func (e *Egress) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Mode)
	}
	type fields Egress
	return json.Unmarshal(data, (*fields)(e))
}

func readEgress(n *yamlfile.Node, _ string) (*Egress, error) {
	if n.Value != EgressOpen && n.Value != EgressNone {
		return nil, n.Errorf("egress must be %s or %s", EgressOpen, EgressNone)
	}
	return &Egress{Mode: n.Value}, nil
}
