// Package driver is the contract between Paddock and whatever runs its boxes.
// Every driver passes the suite in package conformance.
package driver

import (
	"context"
	"io"
	"slices"

	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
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

// A Box is a running machine. Its commands run side by side.
type Box interface {
	// Start starts a command. One that cannot start gives a *StartError, which for
	// a foreground command may instead come from Wait. See also Run.
	Start(command Command, streams Streams) (Process, error)
	// Archive writes a file or tree of the box as a tar stream.
	Archive(path string, tar io.Writer) error
	// Extract puts the file or tree of a stream from Archive at path, or inside
	// it if it is a directory. The box's user owns the result.
	Extract(path string, tar io.Reader) error
}

// Lingering is a Box that seems to run for a moment after its boot was killed.
type Lingering interface {
	// IsDetached waits until the box is either detached or ending.
	IsDetached() bool
}

// Booted is a box in the process that booted it.
type Booted interface {
	Box
	// Detach lets a Detachable box outlive this process.
	Detach() error
	// Close stops the box unless it was detached.
	Close()
}

// A Ref identifies a box.
type Ref struct {
	Instance string // unique, and the box's host name
	Dir      string // a private folder that the driver creates, fills and removes
	// LogDir is where a box on this machine logs its detached commands. Empty is Dir.
	LogDir string
}

// GitConfigPath holds the settings that every other Git config overrides.
const GitConfigPath = "/etc/gitconfig"

// A Spec is everything that a box is granted.
type Spec struct {
	Ref
	Image   Image
	Mounts  []Mount // applied shallowest target first, in this order among equals
	Sockets []Socket
	Env     []string // NAME=value, the image's included; HOME has a default, and for PATH see SettlePath
	Workdir string   // created if missing
	User    string   // NAME|UID[:GROUP|GID] that the invoking user becomes; empty is root
	Network policy.Policy
	Ports   []gateway.Forward // Boot may close their listeners
	Publish bool              // the box may publish services
	Limits  cgroup.Limits
	Links   []Link
	Nested  NestedEngine
	// UsersFolders says that the writable Mounts are the user's own folders, and
	// not a part of the box's disk. What the box writes there is to be the user's,
	// and never set-ID.
	UsersFolders bool
	// GitConfig is the text of GitConfigPath, where the image has no such file.
	GitConfig string
	// AuthorityCache is a private folder in which boxes share the files that carry
	// this machine's certificate authorities. Without one, each boot makes them anew.
	AuthorityCache string
	// Companion runs on the host for as long as the box lives.
	Companion Companion
	// Detachable boxes may outlive this process.
	Detachable bool
	// Persistent boxes keep their files through a power cut, and boot again
	// from the same Ref.
	Persistent bool
}

// AuthorityCacheName is the name of Spec.AuthorityCache in a folder of state.
const AuthorityCacheName = "authorities"

// HostCacheName is the name of Image.HostCache in a folder of state.
const HostCacheName = "shell"

// An Image is a root filesystem.
type Image struct {
	// Layers are directories in overlay format with user.overlay.* attributes,
	// lowest first, owned as a userns.Task sees them. They must not change
	// while a box uses them.
	Layers []string
	// Host asks for this machine's own system directories instead.
	Host bool
	// HostPath is the user's PATH, of which a Host image keeps what it shows. Empty is this process's.
	HostPath string
	// HostCache is a private folder in which boxes share the copy of this
	// machine's settings. Without one, each box makes its own.
	HostCache string
	// Name asks instead for an image that the driver's engine or cluster finds by itself.
	Name string
	// Exact adds no /tmp, home or $USER to an image that lacks them, as a build needs.
	Exact bool
}

// A Mount shows a host file or directory in the box.
type Mount struct {
	Source   string // absolute; a link anywhere in it is refused
	Target   string
	ReadOnly bool
}

// IsMounted reports whether a path of the box lies in one of its mounts.
func IsMounted(path string, mounts []Mount) bool {
	return slices.ContainsFunc(mounts, func(mount Mount) bool { return state.Within(path, mount.Target) })
}

// A Link is a symbolic link in the box, in place of whatever the image has there.
type Link struct{ Path, Target string }

// A Socket lets the box connect to a Unix socket of the host.
type Socket struct{ Source, Target string }
