package infer

import (
	"context"

	"paddock/internal/driver"
)

// Seeds are what the setup box gets of the user's download caches.
type Seeds struct {
	// Mounts are read-only, and for the setup box alone.
	Mounts []driver.Mount
	// Steps come before the setup's own. They are no part of a state's key.
	Steps []Step
}

// Seeds copies what the lock files name from the user's caches into dir, which is empty and free of links.
// It is slow, so it is for a setup that is about to run, be that written or inferred.
//
// The files that read returns decide what leaves the user's home. They must be those of a commit that has landed.
func (s Setup) Seeds(ctx context.Context, read func(path string) ([]byte, error), dir string) (Seeds, error) {
	return Seeds{}, ctx.Err()
}
