// Package activity tells what an agent is doing from what passes its terminal. It
// is pure: the caller brings the events and the time.
package activity

import (
	"strings"
	"time"

	"paddock/internal/sys/visible"
)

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

// MaxMessage is the most bytes of an Activity's message.
const MaxMessage = 500

// Cleaned keeps the promises above for an Activity from a source that is not trusted.
func (a Activity) Cleaned() Activity {
	if a.Phase != Waiting && a.Phase != Done {
		a.Phase = Working
	}
	a.Message = oneLine(a.Message)
	return a
}

func oneLine(text string) string {
	text = text[:min(len(text), 8*MaxMessage)]
	text = visible.Line(strings.Join(strings.Fields(text), " "))
	if len(text) <= MaxMessage {
		return text
	}
	const more = "…"
	return strings.ToValidUTF8(text[:MaxMessage-len(more)], "") + more
}

// A word is what one kind of sign says. Without a phase it says nothing.
type word struct {
	phase   Phase
	message string
	failed  bool
}
