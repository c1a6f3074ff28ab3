// Package driver is the contract between Paddock and whatever runs its boxes.
// Start at Target. Package targets lists the kinds, and each of them passes the
// suite in package conformance.
package driver

import (
	"context"
)

// A Driver is the part of a Target that runs boxes. It refuses a Spec that it cannot enforce in full.
type Driver interface {
	// Boot starts a box, which ends with this process unless it is detached.
	Boot(ctx context.Context, spec Spec) (Booted, error)
	// Open reaches a running box, or gives ErrGone.
	Open(ref Ref) (Box, error)
	// Process finds a detached command by its name, whether or not the box still
	// runs. If there is none, the result's methods give ErrNotFound.
	Process(ref Ref, name string) Process
	// Alive reports whether a box is running.
	Alive(ref Ref) (bool, error)
	// Stop ends a box, if it runs. None of its processes is left on return.
	Stop(ref Ref) error
	// Remove stops a box and deletes what it wrote outside its mounts.
	Remove(ref Ref) error
}

// A Ref identifies a box.
type Ref struct {
	Instance string // unique, and the box's host name
	Dir      string // a private folder that the driver creates, fills and removes
	// LogDir is where a box on this machine logs its detached commands. Empty is Dir.
	LogDir string
}
