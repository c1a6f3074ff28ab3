// Package activity tells what an agent is doing from what passes its terminal. It
// is pure: the caller brings the events and the time.
package activity

import "time"

// A Phase is where an agent is in its turn.
type Phase string

const (
	// Working also covers the start, and all the life of a command that is not an agent's.
	Working Phase = "working"
	// Waiting is a turn that cannot go on until a person answers.
	Waiting Phase = "waiting"
	// Done is the time between turns.
	Done Phase = "done"
)

// An Activity is the box's own word on what its command is doing. Show it as text,
// and never act on it.
type Activity struct {
	Phase Phase `json:"phase"`
	// Message is one line of printable text, such as the question or the error. It may be empty.
	Message string `json:"message,omitempty"`
	// Failed marks a turn that ended in an error.
	Failed bool `json:"failed,omitempty"`
	// Since is when the phase began.
	Since time.Time `json:"since"`
}
