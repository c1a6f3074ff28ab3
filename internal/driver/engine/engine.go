// Package engine runs boxes as containers, through the user's docker, podman or
// container program. It touches only what carries its label.
//
// Where the container shares our kernel, this binary is its first process, and
// the box then works as a native one does: see init_linux.go. Elsewhere every
// command is an exec of the engine: see shell.go.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

const (
	Docker = "docker"
	Podman = "podman"
	Apple  = "container" // gives each box a virtual machine
)

// GVisorRuntime gives each box a kernel of its own.
const GVisorRuntime = "runsc"

// How long an engine may take over a question, and over a removal.
const (
	queryTimeout   = 10 * time.Second
	removalTimeout = time.Minute
)

// A Driver is one way to use one engine.
type Driver struct {
	name    string
	program string
	runtime string // empty is the engine's default
	// foreignKernel says that no open file can pass between the box and us.
	foreignKernel bool
	rootless      bool // refuse an engine that runs as root
}

// New returns the target that runs containers with one of the programs. An empty runtime is its default.
func New(name, program, runtime string) Driver {
	return Driver{name: name, program: program, runtime: runtime, foreignKernel: !onLinux || program == Apple || runtime == GVisorRuntime}
}

// Rootless returns a target that refuses an engine which runs as root.
func (d Driver) Rootless() Driver {
	d.rootless = true
	return d
}

func (d Driver) Name() string { return d.name }

func (d Driver) Traits() driver.Traits { return driver.Traits{ForeignKernel: d.foreignKernel} }

func (d Driver) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if spec.Image.Name == "" {
		return nil, fmt.Errorf("%s boots only images that %s holds", d.name, d.program)
	}
	if err := d.checkFeatures(spec.Needs()); err != nil {
		return nil, err
	}
	// An engine refuses a runtime that it lacks, but only warns of these.
	var known *abilities
	if d.rootless || spec.Detachable || !spec.Limits.IsZero() {
		can, err := d.probe(ctx, spec.Limits)
		if err != nil {
			return nil, err
		}
		known = &can
	}
	if alive, _ := d.Alive(spec.Ref); alive {
		return nil, fmt.Errorf("%s is already running", spec.Instance)
	}
	if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
		return nil, err
	}
	if spec.KeepsChanges {
		// The file would stay in the image, and keep out that of each later box.
		spec.GitConfig = ""
	}
	boot := d.bootWithInit
	if d.foreignKernel {
		boot = d.bootShell
	}
	box, err := boot(ctx, spec, d.ceilings(spec, known))
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return box, nil
}

func (d Driver) Open(ref driver.Ref) (driver.Box, error) {
	if d.foreignKernel {
		return d.openShell(ref)
	}
	return d.openWithInit(ref)
}

func (Driver) Process(ref driver.Ref, name string) driver.Process { return ref.Detached(name) }

func (d Driver) Alive(ref driver.Ref) (bool, error) {
	if d.foreignKernel {
		return d.shellAlive(ref)
	}
	return initDriver().Alive(ref)
}
