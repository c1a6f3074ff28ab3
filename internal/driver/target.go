// Package driver is the contract between Paddock and whatever runs its boxes.
// Start at Target. Package targets lists the kinds, and each of them passes the
// suite in test/conformance.
package driver

import (
	"context"
	"fmt"
	"strings"

	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
)

// A Target is where boxes run: this machine, a container engine, a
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

// Needs are what a box asks of its target, as far as that is known before its
// image, its folders and its secrets exist.
type Needs struct {
	Image       *ImageSource // nil if it is made already
	User        string
	Variables   []string // their names
	MountPoints []string
	Egress      policy.Mode
	Limits      cgroup.Limits
	Nested      NestedEngine
	// Dir is where the box's own files will be, or a folder above. It need not exist.
	Dir string

	// Each of these says that the box uses the feature at all.
	Secrets, HostPorts, Ports, Sockets, Links, Containers, Publish, Persistent bool
	// Warm says that the box makes a warm state, or starts from one.
	Warm bool
}

// Needs lets Boot repeat a target's checks.
func (s Spec) Needs() Needs {
	needs := Needs{
		User: s.User, Egress: s.Network.Mode, Limits: s.Limits, Nested: s.Nested, Dir: s.Dir,
		Secrets: len(s.Network.Secrets) > 0, HostPorts: len(s.Network.HostPorts)+len(s.Network.Aliases) > 0,
		Ports: len(s.Ports) > 0, Sockets: len(s.Sockets) > 0, Links: len(s.Links) > 0, Publish: s.Publish, Persistent: s.Persistent,
		Warm: s.KeepsChanges || len(s.Image.Warm) > 0, Containers: len(s.Containers) > 0,
	}
	for _, variable := range s.Env {
		name, _, _ := strings.Cut(variable, "=")
		needs.Variables = append(needs.Variables, name)
	}
	for _, mount := range s.Mounts {
		needs.MountPoints = append(needs.MountPoints, mount.Target)
	}
	return needs
}

// FiltersEgress reports whether the box's connections must be judged by host name.
func (n Needs) FiltersEgress() bool { return n.Egress == policy.Allow || n.Egress == policy.Deny }

// CannotNest is the refusal of a target that has no nested engines.
func CannotNest(target string) error {
	return fmt.Errorf("the target %s cannot run a nested engine or sandbox: remove nested, or use the target local", target)
}

// CannotRunServices is the refusal of a target that has no Containers.
func CannotRunServices(target string) error {
	return fmt.Errorf("the target %s cannot run a dev container's other services: use the target local", target)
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

// Keeper is a Target that can start later boxes with what one box wrote. No other takes
// Image.Warm.
type Keeper interface {
	// CanKeep is false for an engine or a kind of server that cannot after all. Its Check refuses Needs.Warm.
	CanKeep() bool
	// KeepChanges moves what a stopped box wrote outside its mounts to the new folder
	// dir, as a layer for Image.Warm. It includes the box's own warm layers, and so takes their place.
	KeepChanges(ctx context.Context, spec Spec, dir string) error
	// HasChanges reports whether a box can still start from such a folder. An engine
	// or a server keeps the files by itself, and may have deleted them.
	HasChanges(ctx context.Context, dir string) (bool, error)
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
	// Send takes what has changed here to a running box, as the start of a command would.
	Send(ctx context.Context, ref Ref) error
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
