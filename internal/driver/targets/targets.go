// Package targets is the only place that lists the kinds of target. It turns a
// name from a recipe or a record into a driver.Target, and keeps the user's list
// of servers.
//
// To add a kind, implement driver.Target in a package of its own, run the
// suite in test/conformance against it, and add it to builtIn or, if each user
// names their own, to server.go.
package targets

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/driver/native"
	"paddock/internal/sys/userns"
)

// LocalName means whichever target runs boxes on this machine by default.
const LocalName = "local"

// builtIn lists the targets that need no setting up.
func builtIn() []driver.Target {
	return []driver.Target{
		native.Driver{},
		engine.New("docker", engine.Docker, ""),
		engine.New("podman", engine.Podman, ""),
		engine.New("gvisor", engine.Docker, engine.GVisorRuntime),
		engine.New("sysbox", engine.Docker, "sysbox-runc"),
		engine.New("apple", engine.Apple, ""),
		engine.New("runc", engine.Docker, "runc"),
		engine.New("rootless-podman", engine.Podman, "").Rootless(),
	}
}

// Backends names the targets that dim's workspaces can run on, the default first.
func Backends() []string { return []string{"native", "sysbox", "gvisor", "rootless-podman", "runc"} }

// Roles lists the jobs for which the drivers start this binary again. The given
// job is that of every driver.Companion.
func Roles(job driver.CompanionJob) []userns.Role {
	return slices.Concat(native.Roles(job), engine.Roles(job))
}

// ForgetChanges deletes what a target keeps elsewhere for a folder that
// driver.Keeper made. Call it before that folder is deleted.
func ForgetChanges(dir string) { engine.ForgetChanges(dir) }

// Local returns the target that LocalName means.
func Local() driver.Target { return localOn(runtime.GOOS) }

func localOn(system string) driver.Target {
	if system == "linux" {
		return native.Driver{}
	}
	docker, _ := BuiltIn("docker")
	return docker
}

// RecordedName gives the form of a target's name that plans and records keep.
// For the native target that is empty, as in the records of dabs 0.6.
func RecordedName(written string) string {
	nativeName := native.Driver{}.Name()
	if written == "" || written == LocalName || written == nativeName {
		written = Local().Name()
	}
	if written == nativeName {
		return ""
	}
	return written
}

// BuiltIn returns the target with a recorded name, unless that is a server's.
func BuiltIn(name string) (target driver.Target, found bool) {
	if name == "" {
		return native.Driver{}, true
	}
	for _, target := range builtIn() {
		if target.Name() == name {
			return target, true
		}
	}
	return nil, false
}

func builtInNames() []string {
	names := []string{LocalName}
	for _, target := range builtIn() {
		names = append(names, target.Name())
	}
	return names
}

// A Registry finds one user's targets.
type Registry struct {
	Servers ServerList
	dir     string
	note    func(message string)
	// remotes has one target for each Server, so that its boxes share connections.
	remotes sync.Map
}

// New returns the registry of the user whose state is in dir. Note tells the
// user something that is neither a result nor a failure.
func New(dir string, note func(message string)) *Registry {
	return &Registry{Servers: ServerList{dir}, dir: dir, note: note}
}

// Names lists all that a recipe's target can name.
func (r *Registry) Names() []string { return append(builtInNames(), r.Servers.names()...) }

// ForNewBox returns the target with a recorded name. It contacts nothing.
func (r *Registry) ForNewBox(name string) (driver.Target, error) {
	if target, found := BuiltIn(name); found {
		return target, nil
	}
	server, listed, err := r.Servers.Find(name)
	if err != nil {
		return nil, err
	}
	if !listed {
		return nil, fmt.Errorf("unknown target %q (known: %s): add a server with dabs servers add", name, strings.Join(r.Names(), ", "))
	}
	server, err = server.pinned()
	if err != nil {
		return nil, err
	}
	return r.remote(server), nil
}

// ForBox returns the target on which a box was booted. If the box's record of
// its server is damaged, every request that needs the server says so.
func (r *Registry) ForBox(name string, ref driver.Ref) driver.Target {
	if target, found := BuiltIn(name); found {
		return target
	}
	return r.remoteOf(name, ref)
}

// PruneImages deletes the unused images that targets keep outside Paddock's
// store, and returns their names. A target that fails costs a warning.
func (r *Registry) PruneImages(ctx context.Context, dry bool) (removed []string) {
	for _, target := range builtIn() {
		owner, ownsImages := target.(driver.ImageOwner)
		if !ownsImages {
			continue
		}
		names, err := owner.PruneImages(ctx, r.dir, dry)
		if err != nil {
			r.note(fmt.Sprintf("warning: the images of the target %s stay: %v", target.Name(), err))
		}
		removed = append(removed, names...)
	}
	slices.Sort(removed)
	return slices.Compact(removed)
}
