package driver

import (
	"os"
	"path"
	"slices"

	"paddock/internal/guest"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// GitConfigPath holds the settings that every other Git config overrides.
const GitConfigPath = "/etc/gitconfig"

// A Spec is everything that a box is granted.
type Spec struct {
	Ref
	Image      Image
	Mounts     []Mount // applied shallowest target first, in this order among equals
	Sockets    []Socket
	Env        []string // NAME=value, the image's included; HOME has a default, and for PATH see ResolvePath
	Workdir    string   // created if missing
	User       string   // NAME|UID[:GROUP|GID] that the invoking user becomes; empty is root
	Network    policy.Policy
	Ports      []gateway.Forward // Boot may close their listeners
	Publish    bool              // the box may publish services
	Limits     cgroup.Limits
	Links      []Link
	Nested     NestedEngine
	Containers []Container
	// ToolFolders are those of the user's PATH from which Mounts and Links show programs,
	// at the paths that they have on the host. A Host image keeps them on its PATH.
	ToolFolders []string
	// UsersFolders says that the writable Mounts are the user's own folders, and
	// not a part of the box's disk. What the box writes there must belong to the user,
	// and never be set-ID.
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
	// KeepsChanges says that a Keeper will be asked for what the box wrote.
	KeepsChanges bool
}

// AuthorityCacheName is the name of Spec.AuthorityCache in a folder of state.
const AuthorityCacheName = "authorities"

// HostCacheName is the name of Image.HostCache in a folder of state.
const HostCacheName = "shell"

// An Image is a root filesystem.
type Image struct {
	// Layers are directories in overlay format with user.overlay.* attributes,
	// lowest first, owned as a userns.Job sees them. They must not change
	// while a box uses them.
	Layers []string
	// Warm are layers over the image, lowest first, that a Keeper took from boxes of
	// the same image and user. So their files have the right owners already. A
	// target that keeps them elsewhere has only a record of that in the folder.
	Warm []string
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

// AllLayers returns the image's layers with the warm ones on top.
func (i Image) AllLayers() []string { return slices.Concat(i.Layers, i.Warm) }

// A Mount shows a host file or directory in the box.
type Mount struct {
	Source   string // absolute; a link anywhere in it is refused
	Target   string
	ReadOnly bool
	// Internal marks a folder that Paddock manages. A Syncer does not tell the
	// user of files in it that changed on both sides.
	Internal bool
}

// IsMounted reports whether a path of the box lies in one of its mounts.
func IsMounted(path string, mounts []Mount) bool {
	return slices.ContainsFunc(mounts, func(mount Mount) bool { return state.Within(path, mount.Target) })
}

// A Container is a folder of the image that commands can have as their root. They
// share the box's network, processes and limits, and are confined as any of its commands.
type Container struct {
	Root string
	// Names lead to it, and so to the box's loopback.
	Names []string
	// Mounts have paths of the box as their sources. One that does not exist is left out.
	Mounts []Mount
}

// A Link is a symbolic link in the box, in place of whatever the image has there.
type Link struct{ Path, Target string }

// A Socket lets the box connect to a Unix socket of the host.
type Socket struct{ Source, Target string }

// A NestedEngine is a container engine that runs inside a box.
type NestedEngine = guest.NestedEngine

// The values of a NestedEngine, and where its clients find it.
const (
	Docker       = guest.Docker
	Podman       = guest.Podman
	NoEngine     = guest.NoEngine
	EngineSocket = guest.EngineSocket
)

// SharedMemorySize is the size for the box's /dev/shm, given the ceiling on a box's
// memory. Zero means unknown, in both. Killing a process frees none of the files
// there, so the size is only a part of the memory, and leaves room for processes.
func (s Spec) SharedMemorySize(ceiling int64) int64 {
	size := ceiling / 4
	// The limit of a persistent box may be raised while it runs.
	if s.Limits.Memory == 0 || s.Persistent {
		return size
	}
	if size == 0 {
		return s.Limits.Memory / 2
	}
	return min(size, s.Limits.Memory/2)
}

// NeedsHomeFiles reports whether a box can write to what looks like a project. Any other box's home stays empty.
func NeedsHomeFiles(mounts []Mount) bool {
	for _, mount := range mounts {
		if mount.ReadOnly || mount.Source == "" {
			continue
		}
		for _, sign := range []string{".git", "package.json"} {
			if _, err := os.Lstat(path.Join(mount.Source, sign)); err == nil {
				return true
			}
		}
	}
	return false
}

// NewHomeFiles are the HomeFiles of a box whose driver writes files directly,
// and so must keep out of its mounts.
func NewHomeFiles(home string, mounts []Mount) []guest.HomeFile {
	if !NeedsHomeFiles(mounts) {
		return nil
	}
	return slices.DeleteFunc(guest.HomeFiles(home), func(file guest.HomeFile) bool { return IsMounted(file.Path, mounts) })
}

// HomeIn returns the HOME that variables set, or else the given one.
func HomeIn(env []string, home string) string { return guest.HomeIn(env, home) }

// A Companion is a job that runs on the host for as long as a box lives. The
// driver runs it in whichever process already stands by the box. The zero value
// is no job.
type Companion struct {
	// Job must be the one that the driver's roles were made with, because only
	// Dir can be passed to another process.
	Job CompanionJob
	Dir string
}

// A CompanionJob is the code of a Companion. Its functions are given the Companion's Dir.
type CompanionJob struct {
	// Start begins the job in the background.
	Start func(dir string) (stop func())
	// Finish runs once the box has ended, if the process that booted it is not
	// there to clear up.
	Finish func(dir string)
}

// Start begins the job, if there is one.
func (c Companion) Start() (stop func()) {
	if c.Dir == "" {
		return func() {}
	}
	return c.Job.Start(c.Dir)
}

// Finish completes the job, if there is one.
func (c Companion) Finish() {
	if c.Dir != "" {
		c.Job.Finish(c.Dir)
	}
}
