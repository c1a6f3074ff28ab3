package doctor

import (
	"paddock/internal/box"
	"paddock/internal/driver/engine"
)

// engineChecks has one check for each container engine that a recipe here would use.
func engineChecks(boxes *box.Engine) (checks []Check) {
	for _, d := range boxes.EnginesInUse() {
		checks = append(checks, Check{"target " + d.Name(), d.Diagnose})
	}
	return checks
}

// Backend checks what dim's workspaces would run on.
func Backend(name, stateDir string) Check {
	if d, isEngine := engine.ForBackend(name); isEngine {
		return Check{"backend " + name, d.Diagnose}
	}
	return Check{"backend " + name, (&trial{stateDir: stateDir}).boot}
}
