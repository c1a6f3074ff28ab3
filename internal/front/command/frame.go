// Package command is the frame that dabs and dim share: arguments, errors, exit
// statuses, signals, questions, output and completion.
//
// A command is a function that returns the result of Frame.Command, with its
// flags added. It lives in a file of its own, and is named in its parent's list.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"paddock/internal/driver"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
)

// The exit statuses of both programs.
const (
	StatusFailure = 1
	StatusUsage   = 2
	// StatusTimedOut is that of timeout(1).
	StatusTimedOut = 124
)

// A Program holds what differs between dabs and dim.
type Program struct {
	Name string
	// StatusRefused is the exit status of a request that was understood and turned down.
	StatusRefused int
	// StatusInterrupted is the exit status after a signal.
	StatusInterrupted int
	// Hint is printed after a usage error.
	Hint func(*cobra.Command) string
}

// A Frame is one run of a program.
type Frame struct {
	Program
	In, Out, Err *os.File
	// Ctx ends at a signal, once CatchSignals has been called.
	Ctx context.Context
	// JSON is the value of the flag that JSONFlag adds.
	JSON bool

	// started is false until a command runs. Until then, every error is a usage error.
	started bool
	signals signalState
}

// New returns a frame on the streams of this process.
func New(program Program) *Frame {
	return &Frame{Program: program, In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Ctx: context.Background()}
}

// Execute runs a command line and returns the exit status. It calls completions
// only when a shell asks for them.
func (f *Frame) Execute(root *cobra.Command, args []string, completions func() Sources) int {
	if isCompletion(args) {
		completions().attach(root)
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	// Given nil, cobra would read the arguments of the process.
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	return f.report(cmd, err)
}

// report is the one place that prints a failure and picks the exit status.
func (f *Frame) report(cmd *cobra.Command, err error) int {
	exit, hasStatus := errors.AsType[*ExitError](err)
	if hasStatus && exit.Err == nil {
		return exit.Status
	}
	if errors.Is(err, context.Canceled) {
		f.Logf("interrupted")
		return f.StatusInterrupted
	}
	f.Logf("%v", explainValue(err))
	if _, misused := errors.AsType[usageError](err); misused || !f.started {
		term.Printf(f.Err, "%s", f.Hint(cmd))
		return StatusUsage
	}
	if notStarted, ok := errors.AsType[*driver.StartError](err); ok {
		return notStarted.Status
	}
	switch {
	case hasStatus:
		return exit.Status
	case refusal.Is(err):
		return f.StatusRefused
	}
	return StatusFailure
}

// An ExitError ends the program with a given status, and silently if Err is nil.
type ExitError struct {
	Status int
	Err    error
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

// Exit ends the program with a status, and nothing more to say.
func Exit(status int) error { return &ExitError{Status: status} }

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef reports a command line that makes no sense.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
