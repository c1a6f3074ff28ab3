package driver

import (
	"paddock/internal/guest/process"
)

// ErrGone means that a box is not running.
var ErrGone = process.ErrGone

// Both sides of a box's wall need these, so package process defines them.
type (
	// A Command is one program to start.
	Command = process.Command
	// Streams connect a command to its caller.
	Streams = process.Streams
	// A StartError is a command that never ran.
	StartError = process.StartError
)
