package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// PreparingError and StoppedError say why a task has no box to reach.
func PreparingError(task string) error {
	return fmt.Errorf("%s is still preparing: try again in a moment", task)
}

func StoppedError(task string) error {
	return fmt.Errorf("%s is stopped: continue it with dabs resume %[1]s", task)
}

// A Standing is a status with its details.
type Standing struct {
	Status Status `json:"status"`
	// Exit is the status of a command that ended by itself.
	Exit *int `json:"exit"`
	// Message is the box's own text, such as its question. It is not safe to print.
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
	// Landed says that the task was stopped because its work landed.
	Landed bool `json:"landed,omitempty"`
}

// StandingOf words the state of a detached command.
func StandingOf(current driver.State) Standing {
	activity := current.Activity
	switch {
	case current.Lost:
		return Standing{Status: Stopped, Message: activity.Message, Since: cmp.Or(current.Ended, activity.Since)}
	case current.Exit != nil || !current.Running:
		return Standing{Status: Exited, Exit: current.Exit, Since: current.Ended}
	case activity.Phase == driver.Waiting:
		return Standing{Status: Waiting, Message: activity.Message, Since: activity.Since}
	case activity.Phase == driver.Done:
		return Standing{Status: Done, Message: activity.Message, Since: activity.Since}
	}
	return Standing{Status: Working, Message: activity.Message, Since: activity.Since}
}

// Standing says how the task of a place stands now.
func (inv *Inventory) Standing(ctx context.Context, place node.Node) Standing {
	preparing := Standing{Status: Preparing, Since: place.Created}
	if isPreparing(place) {
		return preparing
	}
	standing := inv.boxStanding(ctx, place)
	// A resume may have begun meanwhile, and taken the old box away.
	if standing.Status == Stopped && isPreparing(place) {
		return preparing
	}
	standing.Since = cmp.Or(standing.Since, place.Created).UTC()
	return standing
}

func (inv *Inventory) boxStanding(ctx context.Context, place node.Node) Standing {
	if isHalfMade(place) {
		return Standing{Status: Stopped, Message: "it was interrupted before its files were ready"}
	}
	box, found := inv.nodes.BoxOf(place)
	if !found {
		return readEnding(place).Standing
	}
	current, err := inv.targets.Detached(box).State(ctx)
	if err != nil && !errors.Is(err, driver.ErrNotFound) && !errors.Is(err, driver.ErrGone) {
		return Standing{Status: Unreachable, Message: err.Error(), Since: box.Created}
	}
	standing := StandingOf(current)
	standing.Since = cmp.Or(standing.Since, box.Created)
	if err == nil && standing.Status != Exited && standing.Status != Stopped {
		return standing
	}
	// The ending is written before a stop sends its first signal, whose effect is not the command's own exit.
	if last := readEnding(place); err != nil || (last.Instance == box.Instance && last.Exit == nil) {
		return last.Standing
	}
	if inv.boxes.state(box) == StateGone {
		standing.Status = Stopped
	}
	return standing
}

// isPreparing goes by locks, which end with the command that holds them, however that ends.
func isPreparing(place node.Node) bool {
	return (isHalfMade(place) && state.IsLocked(place.Folder)) || state.IsLocked(taskDir(place))
}
