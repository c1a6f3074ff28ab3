package devcontainer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"paddock/internal/sys/shell"
)

// Settings say how a dev container's box is run. Their variables are substituted.
type Settings struct {
	// ContainerUser runs the entry points, and RemoteUser everything else. The
	// first falls back on the image's user, and the second on the first.
	ContainerUser, RemoteUser string
	// ContainerEnv is the image's environment with containerEnv, and RemoteEnv is
	// that with remoteEnv. Both are lists of NAME=value, in which the last of a name wins.
	ContainerEnv, RemoteEnv []string

	// Creation has every onCreateCommand, then updateContentCommand, then postCreateCommand.
	Creation []Command
	// Entrypoints are the Features' scripts for each start. They come before PostStart.
	Entrypoints           []Command
	PostStart, PostAttach []Command

	Ports []Port
	// WorkspaceMount is how the file wants the project mounted, if it says.
	WorkspaceMount *Mount
	// Asks is everything that wants more authority than a box has.
	Asks []Ask

	OverrideCommand *bool // nil if nobody says
}

// A Command is one lifecycle key of one source.
type Command struct {
	Source string // the file's path, "the Feature ID" or "the image's label"
	Key    string // such as postCreateCommand
	Parts  []Part // at least one; they run side by side, and all must succeed
}

// Argv gives one process for the whole command.
func (c Command) Argv() []string {
	if len(c.Parts) == 1 {
		return c.Parts[0].Argv
	}
	var starts, waits strings.Builder
	for i, part := range c.Parts {
		fmt.Fprintf(&starts, "%s & job%d=$!\n", shell.Line(part.Argv...), i)
		fmt.Fprintf(&waits, "wait $job%d || { status=$?; printf '%%s\\n' %s >&2; }\n", i, shell.Quote(part.Name+" failed"))
	}
	return []string{"/bin/sh", "-c", "status=0\n" + starts.String() + waits.String() + "exit $status"}
}

// A Part is one process. A string has become /bin/sh -c STRING.
type Part struct {
	Name string // its key, if the command is an object
	Argv []string
}

// A Port is one item of forwardPorts or appPort.
type Port struct {
	Source, Key string
	Box         int
	Host        int    // the same as Box, unless appPort gives another
	Address     string // of the host, if appPort gives one
	Service     string // the other machine in a forwardPorts item such as db:5432
	UDP         bool
}

// A Mount is one item of mounts.
type Mount struct {
	Type           string // bind, volume or tmpfs
	Source, Target string
	ReadOnly       bool
	Options        []string // any other fields, as written
}

func (m Mount) String() string {
	fields := []string{"type=" + m.Type}
	if m.Source != "" {
		fields = append(fields, "source="+m.Source)
	}
	fields = append(fields, "target="+m.Target)
	if m.ReadOnly {
		fields = append(fields, "readonly")
	}
	return strings.Join(slices.Concat(fields, m.Options), ",")
}

// Two keys of an Ask.
const (
	Privileged = "privileged"
	Initialize = "initializeCommand"
)

// An Ask is a setting that wants authority. Whoever boots the box grants it or refuses it by name.
type Ask struct {
	Source string // as in a Command
	// Key is mounts, privileged, capAdd, securityOpt, runArgs, build.options,
	// initializeCommand or localEnv.
	Key string
	// Words are the value: one word at most, or all of runArgs or of build.options.
	Words []string
	Mount *Mount // for mounts
}

// isSame reports whether two asks want the same thing, or a mount in the same place.
func (a Ask) isSame(other Ask) bool {
	if a.Mount != nil && other.Mount != nil {
		return a.Mount.Target == other.Mount.Target
	}
	return a.Key == other.Key && slices.Equal(a.Words, other.Words)
}

// creationOrder sorts commands by the stage of creation that they belong to.
func creationOrder(a, b Command) int {
	stages := []string{onCreate, updateContent, postCreate}
	return cmp.Compare(slices.Index(stages, a.Key), slices.Index(stages, b.Key))
}
