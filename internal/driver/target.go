package driver

import (
	"context"
	"fmt"

	"paddock/internal/sys/cgroup"
)

// A Target is a place where boxes run: this machine, a container engine, a
// server or a cluster. Package targets lists them. The layers above never ask
// which kind they have: they read its Traits, or look for one of the optional
// interfaces in this file.
type Target interface {
	Driver
	Images
	// Name is what a recipe's target calls it, and what ls shows in "box (name)".
	Name() string
	Traits() Traits
	// Check refuses what the target cannot enforce. It changes nothing, so it
	// can come before the user is asked about a box.
	Check(ctx context.Context, needs Needs) error
	// Enforceable refuses needed limits that the target would not enforce, and
	// returns those of the wanted ones that it would.
	Enforceable(ctx context.Context, needed, wanted cgroup.Limits) (cgroup.Limits, error)
}

// Traits are the differences between targets that callers must allow for.
type Traits struct {
	// HostSystem says that a Host image is this very machine's system, and that
	// every box has this machine's time zone.
	HostSystem bool
	// MapsIDs says that the invoking user, even root, can be any user of a box,
	// and that its other users come from the account's subordinate ID range.
	MapsIDs bool
	// ForeignKernel says that a box does not run on this machine's kernel. A
	// socket in a mounted folder then leads nowhere, and must be among Spec.Sockets.
	ForeignKernel bool
}

// Warmer is a Target that can get ahead with a boot.
type Warmer interface {
	// Warm says that a Boot will probably follow. It returns at once.
	Warm()
}

// Diagnoser is a Target that depends on another program or machine.
type Diagnoser interface {
	// Diagnose describes what it found, or says why no box could boot. It leaves no box behind.
	Diagnose(ctx context.Context) (detail string, err error)
}

// Layered is a Target that keeps all of a box in Ref.Dir, so that a stopped box
// can be copied, or moved to the trash, like any folder.
type Layered interface {
	// ChangesDir holds what a box wrote over its image, as an overlay layer.
	ChangesDir(ref Ref) string
}

// ImageOwner is a Target that keeps images by itself, outside Paddock's store.
type ImageOwner interface {
	// ImageOf returns the image that a box was first booted from.
	ImageOf(ref Ref) (image Image, found bool)
	// Outdated reports whether a persistent box will stay on another image than
	// the given one, because its files cannot be moved.
	Outdated(ref Ref, image Image) bool
	// PruneImages deletes the images that Paddock had it make and that no box
	// uses, and returns their names.
	PruneImages(ctx context.Context, stateDir string, dry bool) (removed []string, err error)
}

// Syncer is a Target whose boxes are on another machine, and work there on copies
// of their mounts. Run, Stop and Remove fetch the changes by themselves.
type Syncer interface {
	// HoldsFiles reports whether the other machine may still have a box's files. It contacts nothing.
	HoldsFiles(ref Ref) bool
	// Fetch brings what a box has written into the folders that it mounts. Its
	// error wraps ErrGone if the other machine no longer has the box's files.
	Fetch(ctx context.Context, ref Ref) error
	// HasUnfetched reports whether Fetch would bring anything, and changes nothing here.
	HasUnfetched(ctx context.Context, ref Ref) (bool, error)
	// Ping says why a box cannot be reached, or returns nil. Its error wraps
	// ErrGone if the other machine no longer has the box's files.
	Ping(ref Ref) error
	// Abandon removes a box without fetching its work. If the other machine
	// cannot be told, that is an error, but the box is forgotten all the same.
	Abandon(ref Ref) error
}

// An UnreachableError is a server that did not answer, or stopped answering.
type UnreachableError struct {
	Server string
	Cause  error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cannot reach the server %s: %v", e.Server, e.Cause)
}
