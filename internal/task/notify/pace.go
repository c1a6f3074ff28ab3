package notify

import (
	"time"

	"paddock/internal/box"
	"paddock/internal/driver"
)

// A command gets a burst of notifications at once, and then one in each interval.
const (
	burst    = 6
	interval = 15 * time.Second
)

// tellAtPace tells the events of a command's states until the channel is closed. An event
// that comes too soon is held back, and dropped if the command has moved on by its turn. So
// a box that flips its status causes no flood, and the status that it settles on is not lost.
func tellAtPace(states <-chan driver.State, pending func(driver.State) (Event, bool), tell func(Event)) {
	var (
		current  driver.State
		restored time.Time        // when the whole burst will be available again
		turn     <-chan time.Time // of the event that is held back
	)
	for {
		select {
		case next, isOpen := <-states:
			if !isOpen {
				return
			}
			current = next
		case <-turn:
		}
		turn = nil
		event, isPending := pending(current)
		if !isPending {
			continue
		}
		debt := max(time.Until(restored), 0)
		// A command exits only once, so that need not wait.
		if wait := debt - (burst-1)*interval; wait > 0 && event.Status != box.Exited {
			turn = time.After(wait)
			continue
		}
		restored = time.Now().Add(debt + interval)
		tell(event)
	}
}
