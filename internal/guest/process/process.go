// Package process says what a command in a box is, for every driver.
package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"paddock/internal/guest/activity"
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
	// Attach shows a detached command's output from now on. If it has a terminal, its
	// screen is painted first, and the input is typed there. Any number of clients may be attached. It returns
	// nil when the command ends. Cancelling ctx detaches, and so does a hang-up.
	Attach(ctx context.Context, streams Streams) error
	// Send types a message and Enter on a detached command's terminal, once that can
	// be read. The message stays text, and is never mixed with another. When Send
	// returns, the State is no longer that of the turn before.
	Send(ctx context.Context, text string) error
	// Screen returns what a detached command's terminal shows, or showed last.
	Screen(ctx context.Context) (Screen, error)
	// Resize sets the size of the command's terminal.
	Resize(size terminal.Size) error
	// Signal signals the command's process group.
	Signal(signal syscall.Signal) error
	// Wait returns the command's status, which is 128+N after signal N. Its output
	// has then arrived. Cancelling ctx ends only the wait.
	Wait(ctx context.Context) (status int, err error)
	// State is Wait without the waiting.
	State(ctx context.Context) (State, error)
	// Watch calls changed with the State, and again whenever that differs. It returns
	// nil when changed wants no more, or has had a State with an Exit. A State that is
	// soon replaced may be skipped.
	Watch(ctx context.Context, changed func(State) (more bool)) error
	// Log writes a detached command's output so far or, if following, until
	// neither the command nor a job of it can add more. The output of a command on a
	// terminal is made into readable text.
	Log(ctx context.Context, w io.Writer, follow bool) error
}

// A State is how a command stands.
type State struct {
	// Running stays true while a job that the command left behind holds its output.
	Running bool `json:"running"`
	// Exit is the command's own status, once it has one.
	Exit *int `json:"exit,omitempty"`
	// Lost says that the command did not exit by itself: its box was stopped or killed,
	// or its machine restarted. Exit is set then too.
	Lost bool `json:"lost,omitempty"`
	// Ended is when a detached command got its Exit. It is zero if nobody was left to record that.
	Ended time.Time `json:"ended,omitzero"`
	// Activity is what a detached command is doing or, once there is an Exit, did last.
	Activity activity.Activity `json:"activity,omitzero"`
}

// MaxMessage is the most bytes that Send takes.
const MaxMessage = 256 << 10

// CheckMessage refuses what Send does not take.
func CheckMessage(text string) error {
	if len(text) > MaxMessage {
		return fmt.Errorf("the message has %d bytes, and the limit is %d KiB: put it in a file in the box, and send that file's name", len(text), MaxMessage>>10)
	}
	return nil
}

// A Command is one program to start. Empty fields take the box's values.
type Command struct {
	Argv     []string
	Env      []string // laid over the box's
	Defaults []string // variables that count only where the box lacks them
	Workdir  string
	User     string
	// Root is that of one of the box's containers. The command then has none of the
	// box's values, and its paths and its user are the container's.
	Root string
	// Name makes the command a detached one, which takes no Streams. It must be
	// usable as a file's name, and new to the box.
	Name string
	// Terminal gives the command a terminal of this size, although its Streams are
	// none. Standard error goes there too, unless Streams.Err differs from Out.
	Terminal *terminal.Size
	// Signs mark a detached command on a terminal as an agent, and say how to read its
	// Activity. Any other command is working until it exits.
	Signs *activity.Signs
}

// An Encoded command survives JSON byte for byte.
type Encoded struct {
	Argv, Env, Defaults []wire.Text
	Workdir             wire.Text
	User, Name          string
	Terminal            *terminal.Size
	Signs               *activity.Signs `json:",omitempty"`
	Root                string          `json:",omitempty"`
}

// Encode prepares a command for a message.
func (c Command) Encode() Encoded {
	return Encoded{wire.Texts(c.Argv), wire.Texts(c.Env), wire.Texts(c.Defaults), wire.Text(c.Workdir), c.User, c.Name, c.Terminal, c.Signs, c.Root}
}

// Decode undoes Encode.
func (e Encoded) Decode() Command {
	return Command{wire.Strings(e.Argv), wire.Strings(e.Env), wire.Strings(e.Defaults), string(e.Workdir), e.User, e.Root, e.Name, e.Terminal, e.Signs}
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
