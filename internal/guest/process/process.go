// Package process says what a command in a box is, for every driver.
package process

import (
	"errors"
	"io"
	"os"
)

// ErrGone means that a box is not running.
var ErrGone = errors.New("the box is not running")

// A Command is one process to start. Empty fields take the Spec's values.
type Command struct {
	Argv     []string
	Env      []string // laid over the Spec's
	Defaults []string // variables that count only where the Spec lacks them
	Workdir  string
	User     string
}

// Streams connect a command to its caller. A nil stream is /dev/null.
// Terminals are never handed over: the command gets one of the box's own, and
// what it writes to one passes package termfilter.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	Signals  <-chan os.Signal // passed on to the command's process group
}

// A StartError is a command that never ran.
type StartError struct {
	Status  int // 127 if it was not found, otherwise 126
	Message string
}

func (e *StartError) Error() string { return e.Message }
