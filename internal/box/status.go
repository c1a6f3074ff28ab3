package box

import (
	"context"
	"errors"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// A Status says in one word how a task stands.
type Status string

const (
	Preparing Status = "preparing" // a command is making its place or booting its box
	Working   Status = "working"
	Waiting   Status = "waiting" // for an answer
	Done      Status = "done"    // its turn is over
	Exited    Status = "exited"  // its command has ended, and its box is still up
	Stopped   Status = "stopped" // it has no running box
	// Unreachable is for a box whose target does not answer, so that none of the above is known.
	Unreachable Status = "unreachable"
)

// Busy reports whether the task will go on without anyone's help.
func (s Status) Busy() bool { return s == Preparing || s == Working }

// A Standing is a status with its details.
type Standing struct {
	Status Status `json:"status"`
	// Exit is the status of a command that ended by itself.
	Exit *int `json:"exit"`
	// Message is the box's own text, such as its question. It is not safe to print.
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// StandingOf words the state of a command whose box is running.
func StandingOf(current driver.State) Standing {
	if current.Exit != nil || !current.Running {
		return Standing{Status: Exited, Exit: current.Exit}
	}
	return Standing{Status: Working}
}

// Standing says how the task of a place stands now.
func (inv *Inventory) Standing(ctx context.Context, place node.Node) Standing {
	if isPreparing(place) {
		return Standing{Status: Preparing, Since: place.Created}
	}
	stopped := Standing{Status: Stopped, Since: place.Created}
	box, found := inv.nodes.BoxOf(place)
	if !found || inv.boxes.state(box) == StateGone {
		return stopped
	}
	current, err := inv.targets.Detached(box).State(ctx)
	if errors.Is(err, driver.ErrNotFound) {
		return stopped
	} else if err != nil {
		return Standing{Status: Unreachable, Message: err.Error(), Since: box.Created}
	}
	standing := StandingOf(current)
	standing.Since = box.Created
	return standing
}

// isPreparing goes by locks, which end with the command that holds them, however that ends.
func isPreparing(place node.Node) bool {
	return (isHalfMade(place) && state.IsLocked(place.Folder)) || state.IsLocked(TaskDir(place))
}
