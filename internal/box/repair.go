package box

import (
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/place/access"
)

// Repair finishes or undoes what killed commands have left. The commands that
// change things call it, and listings never do. What it cannot repair it
// reports in a note, and the next call tries again.
func (e *Engine) Repair() {
	e.finishRemovals()
	ids, _ := e.Nodes.IDs()
	for _, id := range ids {
		n, err := e.Nodes.Get(id)
		if err != nil {
			e.Nodes.RemoveIfBlank(id)
		} else if err := e.repair(n); err != nil {
			e.Note(fmt.Sprintf("warning: %s: %v", id, err))
		}
	}
}

func isHalfMade(n node.Node) bool { return ownsFiles(n) && !isReady(n) }

// stoppedUnsynced reports whether a box has ended, and its Git work has not yet
// been carried over. A stopped box on a server does not count: its files are
// still there, and may yet come back.
func (e *Engine) stoppedUnsynced(n node.Node) bool {
	return n.MayRun() && access.IsOpen(gitDirOf(n)) && !e.Targets.Syncs(n) && e.stateOf(n) == StateGone
}

// lockUnfinished locks a node that a killed command left unfinished, and returns
// nil for any other. A command that is still at work holds the lock itself.
func (e *Engine) lockUnfinished(n node.Node) *node.Locked {
	if !isHalfMade(n) && !e.stoppedUnsynced(n) {
		return nil
	}
	locked, err := e.Nodes.TryLock(n)
	if err != nil {
		return nil
	}
	// The command may have finished just before we got the lock.
	if !isHalfMade(locked.Node) && !e.stoppedUnsynced(locked.Node) {
		locked.Unlock()
		return nil
	}
	return locked
}

func (e *Engine) needsRepair(n node.Node) bool {
	locked := e.lockUnfinished(n)
	if locked != nil {
		locked.Unlock()
	}
	return locked != nil
}

func (e *Engine) repair(n node.Node) error {
	locked := e.lockUnfinished(n)
	if locked == nil {
		return nil
	}
	defer locked.Unlock()
	if !isHalfMade(locked.Node) {
		return e.unshare(locked.Node)
	}
	// It goes to the trash, as a power cut can also take the mark of a finished place.
	_, err := e.removeLocked(locked, Consent{Held: true, Volume: placeSpace(locked.Node) == node.Volume})
	if err == nil {
		e.Note(fmt.Sprintf("an interrupted command left %s unfinished; it is now in the trash", n.ID))
	}
	return err
}
