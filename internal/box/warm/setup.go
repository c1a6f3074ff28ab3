// Package warm keeps warm states: all that a project's setup left behind, for later
// boxes to start with. A state has the ignored files of the tree, and a layer with
// whatever else the setup wrote. It never changes once it is made.
//
// Start at Store.Ensure. Package box boots the box in which a setup runs.
package warm

// A Setup is what makes a warm state.
type Setup struct {
	Steps []Step `json:"steps,omitempty"`
	// Inputs are patterns for the tracked files on which the steps depend: see CheckPattern.
	Inputs []string `json:"inputs,omitempty"`
	// Env has variables for the steps, and for every box that starts with their results.
	Env []string `json:"env,omitempty"`
	// Inferred says in a few words what the steps do, if nobody wrote them: "npm ci, go mod download".
	Inferred string `json:"inferred,omitempty"`
}

// A Step is one command of a setup.
type Step struct {
	// Name is what messages call it. Empty is the command itself.
	Name string   `json:"name,omitempty"`
	Argv []string `json:"argv"`
	// User is the box's own if it is empty.
	User string `json:"user,omitempty"`
	// Dir is where it runs: a folder of the tree, or an absolute path. Empty is the top of the tree.
	Dir string `json:"dir,omitempty"`
	// Env has variables for this step alone.
	Env []string `json:"env,omitempty"`
}
