package warm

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
