package recipe

import (
	"encoding/json"
	"strings"

	"paddock/internal/box/warm"
	"paddock/internal/sys/yamlfile"
)

// A Setup is a command that runs once, and whose results every later box starts with.
// One with no command is written false, and keeps dabs run from inferring one.
type Setup struct {
	Run []string `json:"run"`
	// Inputs are patterns for the files on which the results depend. None means the usual ones.
	Inputs []string `json:"inputs,omitempty"`
}

// HasCommand is false for no setup, and for one that is turned off.
func (s *Setup) HasCommand() bool { return s != nil && len(s.Run) > 0 }

type setupFields Setup

// MarshalJSON writes the shortest form that the YAML takes.
func (s Setup) MarshalJSON() ([]byte, error) {
	switch {
	case !s.HasCommand():
		return []byte("false"), nil
	case len(s.Inputs) == 0:
		return json.Marshal(s.Run)
	}
	return json.Marshal(setupFields(s))
}

// UnmarshalJSON reads each form that MarshalJSON writes.
func (s *Setup) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'f':
		return nil
	case '[':
		return json.Unmarshal(data, &s.Run)
	}
	return json.Unmarshal(data, (*setupFields)(s))
}

func readSetup(n *yamlfile.Node, what string) (*Setup, error) {
	if isEmpty(n) || n.Kind == yamlfile.Null {
		return nil, nil
	}
	var setup Setup
	var err error
	switch on, notBool := n.Bool(what); {
	case n.Kind == yamlfile.Map:
		err = n.Fields(what, yamlfile.Into("run", &setup.Run, readScript), yamlfile.Into("inputs", &setup.Inputs, readInputs))
	case notBool != nil:
		setup.Run, err = readScript(n, what)
	case !on:
		return &setup, nil
	}
	if err == nil && !setup.HasCommand() {
		err = n.Errorf("%s needs a command: write one, or {run: COMMAND, inputs: [FILE...]}, or false for none", what)
	}
	return &setup, err
}

// readScript reads a command that counts by its success. Of several lines, the first that fails ends it.
func readScript(n *yamlfile.Node, what string) ([]string, error) {
	argv, err := readCommand(n, what)
	switch {
	case err != nil || len(argv) == 0:
	case n.Kind == yamlfile.Scalar && strings.Contains(strings.TrimSpace(n.Value), "\n"):
		argv[1] = "-ec"
	case n.Kind != yamlfile.Scalar && strings.Contains(argv[0], " ") && !strings.Contains(strings.Fields(argv[0] + ".")[0], "/"):
		err = n.Errorf("a list is the words of one command: to run several, write `%s: |` and a line for each", what)
	}
	return argv, err
}

func readInputs(n *yamlfile.Node, what string) ([]string, error) {
	return readEach(n, what, func(pattern string) (string, error) { return pattern, warm.CheckPattern(pattern) })
}
