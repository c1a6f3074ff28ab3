package notify

import (
	"os"
	"time"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// UpkeepRole is the process that looks after a task's work. The program that follows tasks must register it.
const UpkeepRole = "paddock-upkeep"

// An Upkeep is what that process is told.
type Upkeep struct {
	Task string
	// TurnEnded is false for the call that comes once a minute.
	TurnEnded bool
}

// keepUp starts a task's upkeep when that is due, and passes its states on. It closes passed after the last.
func (f *follower) keepUp(states <-chan driver.State, passed chan driver.State) {
	defer close(passed)
	minute := time.NewTicker(time.Minute)
	defer minute.Stop()
	var lastEnd Event
	saving := closedChannel()
	for {
		select {
		case current, isOpen := <-states:
			if !isOpen {
				return
			}
			replace(passed, current)
			event := Event{f.Name, box.StandingOf(current)}
			if (event.Status == box.Done || event.Status == box.Exited) && !event.repeats(lastEnd) {
				lastEnd = event
				f.startUpkeep(true)
			}
		case <-minute.C:
			select {
			case <-saving:
				saving = f.startUpkeep(false)
			default: // the last one is still at work
			}
		}
	}
}

func closedChannel() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}

// startUpkeep returns a channel that is closed when the process has ended.
func (f *follower) startUpkeep(turnEnded bool) <-chan struct{} {
	env := os.Environ()
	if own, known := f.taskEnv.Load(f.path); known {
		env = own.([]string)
	}
	conn, _, err := userns.StartInBackground(UpkeepRole, env)
	if err != nil {
		return closedChannel()
	}
	_ = wire.Send(conn, Upkeep{f.Name, turnEnded}) // if that fails, it ends
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer conn.Close()
		_, _, _ = wire.Receive[struct{}](conn)
	}()
	return ended
}

// replace puts a state into a channel of capacity one, in place of any that was not read.
func replace(states chan driver.State, current driver.State) {
	select {
	case <-states:
	default:
	}
	states <- current
}
