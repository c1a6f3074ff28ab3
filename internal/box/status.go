package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Status says in one word how a task stands.
type Status string

const (
	Preparing Status = "preparing" // a command is running its setup, making its place or booting its box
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
	// Was is the last status of a task that is stopped, whose Exit and Message these still are.
	Was Status `json:"was,omitempty"`
	// Landed says that the task was stopped because its work landed.
	Landed bool `json:"landed,omitempty"`
}

// StandingOf words the state of a detached command.
func StandingOf(current driver.State) Standing {
	if !current.Lost && (current.Exit != nil || !current.Running) {
		return Standing{Status: Exited, Exit: current.Exit, Since: current.Ended}
	}
	standing := Standing{Status: Working, Message: current.Activity.Message, Since: current.Activity.Since}
	switch current.Activity.Phase {
	case driver.Waiting:
		standing.Status = Waiting
	case driver.Done:
		standing.Status = Done
	}
	if current.Lost {
		standing.Since = cmp.Or(current.Ended, standing.Since)
		return standing.stopped()
	}
	return standing
}

// stopped is how a task stands once its box has gone.
func (s Standing) stopped() Standing {
	if s.Status != Stopped {
		s.Status, s.Was = Stopped, s.Status
	}
	return s
}

// Standing says how the task of a place stands now.
func (inv *Inventory) Standing(ctx context.Context, place node.Node) Standing {
	if isPreparing(place) {
		return preparing(place)
	}
	standing := inv.boxStanding(ctx, place)
	// A resume may have begun meanwhile, and taken the old box away.
	if standing.Status == Stopped && isPreparing(place) {
		return preparing(place)
	}
	standing.Since = cmp.Or(standing.Since, place.Created).UTC()
	return standing
}

func preparing(place node.Node) Standing {
	standing := Standing{Status: Preparing, Message: filetree.ReadText(stepPath(place)), Since: place.Created}
	if info, err := os.Stat(taskDir(place)); err == nil {
		standing.Since = info.ModTime().UTC()
	}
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
		return standing.stopped()
	}
	return standing
}

// isPreparing goes by locks, which end with the command that holds them, however that ends.
func isPreparing(place node.Node) bool {
	return (isHalfMade(place) && state.IsLocked(place.Folder)) || state.IsLocked(taskDir(place))
}
