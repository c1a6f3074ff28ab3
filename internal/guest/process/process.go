// Package process says what a command in a box is, for every driver.
package process

import (
	"context"
	"io"
	"os"
	"syscall"

	"paddock/internal/guest/terminal"
	"paddock/internal/sys/wire"
)

// Killed is the status of a command that was killed, by itself or with its box.
const Killed = 128 + int(syscall.SIGKILL)

// A Process is a command that was started.
//
// A foreground one belongs to the client that started it. That client's streams
// are its own, so it has no log, and it gets a hang-up when the client goes. A
// detached one needs no client: its status and log last until its box is removed.
type Process interface {
	// Attach shows a detached command's output from now on, and types the input on
	// its terminal, if it has one. Any number of clients may be attached. It returns
	// nil when the command ends. Cancelling ctx detaches, and so does a hang-up.
	Attach(ctx context.Context, streams Streams) error
	// Resize sets the size of the command's terminal.
	Resize(size terminal.Size) error
	// Signal signals the command's process group.
	Signal(signal syscall.Signal) error
	// Wait returns the command's status, which is 128+N after signal N. Its output
	// has then arrived. Cancelling ctx ends only the wait.
	Wait(ctx context.Context) (status int, err error)
	// State is Wait without the waiting.
	State(ctx context.Context) (State, error)
	// Log writes a detached command's output so far or, if following, until
	// neither the command nor a job of it can add more.
	Log(ctx context.Context, w io.Writer, follow bool) error
}

// A State is how a command stands.
type State struct {
	// Running stays true while a job that the command left behind holds its output.
	Running bool `json:"running"`
	// Exit is the command's own status, once it has one.
	Exit *int `json:"exit,omitempty"`
}

// A Command is one program to start. Empty fields take the box's values.
type Command struct {
	Argv     []string
	Env      []string // laid over the box's
	Defaults []string // variables that count only where the box lacks them
	Workdir  string
	User     string
	// Name makes the command a detached one, which takes no Streams. It must be
	// usable as a file's name, and new to the box.
	Name string
	// Terminal gives the command a terminal of this size, although its Streams are
	// none. Standard error goes there too, unless Streams.Err differs from Out.
	Terminal *terminal.Size
}

// An Encoded command survives JSON byte for byte.
type Encoded struct {
	Argv, Env, Defaults []wire.Text
	Workdir             wire.Text
	User, Name          string
	Terminal            *terminal.Size
}

// Encode prepares a command for a message.
func (c Command) Encode() Encoded {
	return Encoded{wire.Texts(c.Argv), wire.Texts(c.Env), wire.Texts(c.Defaults), wire.Text(c.Workdir), c.User, c.Name, c.Terminal}
}

// Decode undoes Encode.
func (e Encoded) Decode() Command {
	return Command{wire.Strings(e.Argv), wire.Strings(e.Env), wire.Strings(e.Defaults), string(e.Workdir), e.User, e.Name, e.Terminal}
}

// Streams connect a command to its caller. A nil stream is /dev/null.
// Terminals are never handed over: the command gets one of the box's own, and
// what it writes to one passes package termfilter.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	Signals  <-chan os.Signal // for driver.Run to pass on
}

// AreMerged reports whether both outputs lead to one place, where they must stay in order.
func (s Streams) AreMerged() bool {
	out, _ := s.Out.(*os.File)
	errs, _ := s.Err.(*os.File)
	outInfo, outErr := out.Stat()
	errsInfo, errsErr := errs.Stat()
	return s.Out == s.Err || outErr == nil && errsErr == nil && os.SameFile(outInfo, errsInfo)
}
