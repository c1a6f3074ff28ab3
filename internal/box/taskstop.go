package box

import (
	"context"
	"errors"
	"fmt"
	"os"

	"paddock/internal/box/node"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// ErrNeverStarted is a new task that was stopped during its setup, and so is gone.
var ErrNeverStarted = errors.New("was stopped before it had any files, so nothing of it is left")

// StopTask ends a task's box, if it has one, or its wait for a setup. Checks that run by themselves end too.
func (r *Remover) StopTask(ctx context.Context, task node.Node) error {
	isNew := isHalfMade(task)
	askToStop(task)
	place, err := r.lockTask(ctx, task)
	if err != nil && isNew && !filetree.Exists(task.Folder) {
		return ErrNeverStarted
	} else if err != nil {
		return err
	}
	defer place.Unlock()
	endAllUpkeep(place.Node)
	return r.removeTaskBox(place.Node)
}

// StopLanded ends the box of a task whose work has landed, unless its command is in
// the middle of more. It returns how the task then stands.
func (r *Remover) StopLanded(ctx context.Context, task node.Node) (Standing, error) {
	place, err := r.lockTask(ctx, task)
	if err != nil {
		return Standing{}, err
	}
	defer place.Unlock()
	if standing := r.inventory.Standing(ctx, place.Node); standing.Status != Done && standing.Status != Exited && standing.Status != Stopped {
		return standing, nil
	}
	if err := r.removeTaskBox(place.Node); err != nil {
		return Standing{}, err
	}
	last := readEnding(place.Node)
	last.Landed = true
	if err := os.MkdirAll(taskDir(place.Node), state.DirMode); err != nil {
		return Standing{}, err
	}
	return last.Standing, state.WriteJSONUnsynced(endingPath(place.Node), last)
}

func (r *Remover) removeTaskBox(place node.Node) error {
	box, found := r.nodes.BoxOf(place)
	if !found {
		return nil
	}
	return r.Remove([]*Tree{{Node: box}}, Consent{Stop: true}, func(Removal) {})
}

// lockTask waits for a command that is starting, stopping or landing the task.
func (r *Remover) lockTask(ctx context.Context, task node.Node) (*node.Locked, error) {
	place, err := state.Await(ctx,
		func() (*node.Locked, error) { return r.nodes.TryLock(task) },
		func() { r.note("waiting for another command that is at work on " + task.ID) })
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s was removed in the meantime", task.ID)
	}
	return place, err
}
