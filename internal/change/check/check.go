// Package check keeps the verdicts of a project's checks on one place's work.
package check

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"paddock/internal/sys/state"
)

// A Command is one of a project's checks.
type Command struct {
	Name string
	Argv []string
}

// A Suite is all the checks of a project.
type Suite struct {
	Commands []Command
	// Folder is where they run, from the top of the tree.
	Folder string
}

// Key names the verdict of the suite on some files. It is empty if there are no checks.
func (s Suite) Key(files string) string {
	if len(s.Commands) == 0 {
		return ""
	}
	// The whole hash, since a box chooses the files, and could search for two with one short key.
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", files, s.Folder, s.Commands)))
}

// A Result is how one check ended.
type Result struct {
	Name    string `json:"name"`
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	// Exit is nil for a command that never started, or did not end by itself.
	Exit *int `json:"exit"`
	// Reason says what went wrong, as in "ended with status 1".
	Reason  string  `json:"reason,omitempty"`
	Seconds float64 `json:"seconds"`
	// Log is the end of what it printed. It is a box's text.
	Log string `json:"log"`
}

// A Verdict is the results of a suite on one tree.
type Verdict struct {
	Version state.Version `json:"version"`
	Key     string        `json:"key"`
	// Tree is the Git tree that was checked. A copy has none.
	Tree    string    `json:"tree,omitempty"`
	Passed  bool      `json:"passed"`
	Results []Result  `json:"results"`
	Denied  []string  `json:"denied,omitempty"`
	Ended   time.Time `json:"ended"`
}

// Failures lists the checks that did not pass.
func (v *Verdict) Failures() []Result {
	return slices.DeleteFunc(slices.Clone(v.Results), func(r Result) bool { return r.Passed })
}

// FailedNames lists the names of those.
func (v *Verdict) FailedNames() (names []string) {
	for _, failure := range v.Failures() {
		names = append(names, failure.Name)
	}
	return names
}

// A Status is how the checks stand on work as it is now.
type Status string

const (
	Unchecked Status = "" // there are none, or they have never run on this work
	Running   Status = "running"
	Passed    Status = "passed"
	Failed    Status = "failed"
	// Outdated says that the work or its base has changed since the last verdict.
	Outdated Status = "outdated"
)
