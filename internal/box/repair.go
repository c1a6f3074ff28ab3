package box

import (
	"errors"
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/change/land"
	"paddock/internal/place/access"
)

// Repair finishes or undoes what killed commands have left. The commands that
// change things call it, and listings never do. What it cannot repair it
// reports in a note, and the next call tries again.
func (r *Remover) Repair() {
	land.UndoKilled(r.git, r.note)
	r.trash.finishRemovals()
	ids, _ := r.nodes.IDs()
	for _, id := range ids {
		n, err := r.nodes.Get(id)
		if err != nil {
			r.nodes.RemoveIfBlank(id)
		} else if err := r.repair(n); err != nil && !errors.Is(err, errHalfMoved) {
			r.note(fmt.Sprintf("warning: %s: %v", id, err))
		}
	}
}

func isHalfMade(n node.Node) bool { return ownsFiles(n) && !isReady(n) }

// stoppedUnsynced reports whether a box has ended, and its Git work has not yet
// been carried over. A stopped box on a server does not count: its files are
// still there, and may yet come back.
func (inv *Inventory) stoppedUnsynced(n node.Node) bool {
	return n.MayRun() && access.IsOpen(gitDirOf(n)) && !inv.targets.Syncs(n) && inv.boxes.state(n) == StateGone
}

// lockUnfinished locks a node that a killed command left unfinished, and returns
// nil for any other. A command that is still at work holds the lock itself.
func (inv *Inventory) lockUnfinished(n node.Node) *node.Locked {
	if !isHalfMade(n) && !inv.stoppedUnsynced(n) {
		return nil
	}
	locked, err := inv.nodes.TryLock(n)
	if err != nil {
		return nil
	}
	// The command may have finished just before we got the lock.
	if !isHalfMade(locked.Node) && !inv.stoppedUnsynced(locked.Node) {
		locked.Unlock()
		return nil
	}
	return locked
}

func (inv *Inventory) needsRepair(n node.Node) bool {
	locked := inv.lockUnfinished(n)
	if locked != nil {
		locked.Unlock()
	}
	return locked != nil
}

// halfMoved returns the IDs of the nodes that a killed command left partly in the trash.
func (t *Trash) halfMoved() map[string]bool {
	ids := map[string]bool{}
	for _, entry := range t.bin.Abandoned() {
		if n, found := t.leftOnRecord(t.recordIn(entry)); found {
			ids[n.ID] = true
		}
		entry.Unlock()
	}
	return ids
}

func (r *Remover) repair(n node.Node) error {
	locked := r.inventory.lockUnfinished(n)
	if locked == nil {
		return nil
	}
	defer locked.Unlock()
	if !isHalfMade(locked.Node) {
		return r.boxes.endGitAccess(locked.Node)
	}
	// It is not deleted, since it may be whole and hold work: a power cut can lose
	// the file that marks a place as ready.
	_, err := r.removeLocked(locked, Consent{Held: true, Volume: placeSpace(locked.Node) == node.Volume})
	if err == nil {
		r.note(fmt.Sprintf("an interrupted command left %s unfinished; it is now in the trash", n.ID))
	}
	return err
}
