package build

import (
	"context"
	"io"

	"paddock/internal/net/policy"
)

// A Runner runs the command of each RUN line in a box of its own.
type Runner interface {
	// MaxLayers is the most layers that a Command may have.
	MaxLayers() int
	// Run returns the command's exit status. If that is 0, it has called keep
	// with the directory of what the command wrote, in overlay format.
	Run(ctx context.Context, command Command, keep func(changes string) error) (status int, err error)
}

// A Command is one RUN line and the box that it needs.
type Command struct {
	Argv, Env     []string
	Workdir, User string
	Output        io.Writer

	Dir     string   // for the box's own files; it does not exist yet
	Layers  []string // directories, lowest first
	Mounts  []Mount
	Network policy.Mode
	// HostSystem asks for this machine's own programs in place of Layers.
	HostSystem bool
}

// A Mount shows a file or directory of the host in the box.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}
