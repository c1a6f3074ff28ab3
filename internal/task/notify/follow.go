package notify

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// An Event is a change that the user hears of. Their command reads it as JSON.
type Event struct {
	Name string `json:"name"`
	box.Standing
}

// needsUser reports whether an event is worth a notification.
func (e Event) needsUser() bool {
	return e.Status == box.Waiting || e.Status == box.Done || e.Status == box.Exited
}

// repeats goes by the time too, since the work between two turns may be too short to be seen.
func (e Event) repeats(earlier Event) bool {
	return e.Status == earlier.Status && e.Since.Equal(earlier.Since)
}

// A follower turns the states of one command into notifications.
type follower struct {
	*watcher
	subscription
	path string
	node node.Node
}

// follow returns when a subscription is over.
func (w *watcher) follow(ctx context.Context, path string) {
	s, err := state.ReadJSON[subscription](path)
	if err != nil {
		return
	}
	n, err := w.engine.Nodes.Get(filepath.Base(filepath.Dir(path)))
	if err != nil || n.Instance != s.Instance {
		return
	}
	f := &follower{w, s, path, n}
	command := w.engine.Targets.Detached(n)
	if s.Command != "" {
		command = w.engine.Targets.Command(n, s.Command)
	}
	states := make(chan driver.State, 1)
	go watch(ctx, command, states)
	if s.IsTask {
		passed := make(chan driver.State, 1)
		go f.keepUp(states, passed)
		states = passed
	}
	tellAtPace(states, f.pending, func(event Event) { f.tell(ctx, event) })
}

// watch keeps a command's latest state in a channel of capacity one, which it closes at
// the end. It tries again for as long as the command's server cannot be reached.
func watch(ctx context.Context, command driver.Process, states chan driver.State) {
	defer close(states)
	const shortestPause, longestPause = time.Second, time.Minute
	pause := shortestPause
	for {
		err := command.Watch(ctx, func(current driver.State) bool {
			replace(states, current)
			pause = shortestPause
			return true
		})
		if err == nil || errors.Is(err, driver.ErrNotFound) || errors.Is(err, driver.ErrGone) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			pause = min(2*pause, longestPause)
		}
	}
}

// pending returns the event for a state, if the user needs it and has not had it.
func (f *follower) pending(current driver.State) (Event, bool) {
	event := Event{f.Name, box.StandingOf(current)}
	return event, !f.IsSilent && event.needsUser() && !event.repeats(f.Told)
}

func (f *follower) tell(ctx context.Context, event Event) {
	f.Told = event
	if f.recordUnlessStopped(ctx) {
		f.deliver(event)
	}
}

// recordUnlessStopped saves what was told, and reports whether it is still to be said. What
// a command does while the user stops its box is no news to them. They hold the node's lock
// for that long, so once we have it the box either runs on or has gone.
func (f *follower) recordUnlessStopped(ctx context.Context) bool {
	locked, err := state.Await(ctx, func() (*node.Locked, error) { return f.engine.Nodes.TryLock(f.node) }, func() {})
	if err != nil {
		return false
	}
	isWanted := filetree.Exists(f.path)
	if isWanted {
		_ = state.WriteJSONUnsynced(f.path, f.subscription) // a full disk should not silence a task
	}
	locked.Unlock()
	return isWanted && !f.engine.Boxes.IsGone(f.node)
}
