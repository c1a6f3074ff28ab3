package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"paddock/internal/box/login"
	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place"
	"paddock/internal/place/catalog"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A Remover takes nodes away: on request, to free a name, or to clear up after a crash.
type Remover struct {
	nodes     node.Store
	git       gitrepo.Store
	targets   *Targets
	boxes     *Boxes
	inventory *Inventory
	places    *Places
	trash     *Trash
	remedies  *Remedies
	note      notifier
}

// Consent is what a removal may take. It is weighed against each node as it is
// under its lock, so that nothing which appeared since the preview is lost.
type Consent struct {
	Stop   bool // running boxes
	Held   bool // files in held, and a persistent box's own
	Volume bool // files in volume
	Work   bool // Git work that nobody has reviewed
	Purge  bool // for good, not into the trash
	// KeepRecord leaves the node listed, as gone.
	KeepRecord bool
}

// Takes reports whether files in a space may go.
func (c Consent) Takes(space node.Space) bool {
	return space == node.Tmp || (space == node.Held && c.Held) || (space == node.Volume && c.Volume)
}

// A Removal is what became of one node.
type Removal struct {
	Node    node.Node
	Stopped bool
	Removed bool
	Kept    []node.Space // spaces whose files remain
	// Trashed is the entry of the trash that has what was taken. It has no ID if nothing was.
	Trashed trash.Entry
	Work    *place.Work // a worktree's, as last seen
}

// purgeNew removes new places that no box came to stand on, the newest first.
func (r *Remover) purgeNew(places []node.Node) (failures error) {
	for _, place := range slices.Backward(places) {
		_, err := r.lockAndRemove(catalog.NewBatch(r.git), place, Consent{Held: true, Volume: true, Purge: true})
		failures = errors.Join(failures, err)
	}
	return failures
}

// lockAndRemove counts a node that is gone already as removed.
func (r *Remover) lockAndRemove(batch *catalog.Batch, n node.Node, consent Consent) (Removal, error) {
	locked, err := r.nodes.Lock(n)
	if err != nil {
		return Removal{Node: n, Removed: true}, ignoreMissing(err)
	}
	defer locked.Unlock()
	return r.removeWith(batch, locked, consent)
}

// removeLocked removes one node, and does not wait for the disk.
func (r *Remover) removeLocked(n *node.Locked, consent Consent) (Removal, error) {
	return r.removeWith(catalog.NewBatch(r.git), n, consent)
}

// removeWith removes one node as part of a batch. Every removal ends up here.
func (r *Remover) removeWith(batch *catalog.Batch, n *node.Locked, consent Consent) (removal Removal, err error) {
	removal.Node = n.Node
	what := intent{KeepRecord: consent.KeepRecord, HalfMade: isHalfMade(n.Node)}
	if n.MayRun() {
		running := r.boxes.state(n.Node) == StateLive
		if running && !consent.Stop {
			return removal, nil
		}
		// Its processes are dead before any file goes.
		if err := r.endBox(n.Node, consent, &what); err != nil {
			return removal, err
		}
		removal.Stopped = running
	}
	if ownsFiles(n.Node) && consent.Takes(placeSpace(n.Node)) {
		endAllUpkeep(n.Node)
		if err := r.checkUnused(batch, n.Node); err != nil {
			return removal, err
		}
		what.Git, what.Spaces = true, sideSpacesIn(n.Folder)
	}
	for _, space := range holds(n.Node) {
		if !consent.Takes(space) {
			removal.Kept = append(removal.Kept, space)
		} else if space != node.Tmp {
			what.Spaces = append(what.Spaces, space)
		}
	}
	switch {
	case !what.Git && len(what.Spaces) == 0:
		err = dropNode(n, what)
	case consent.Purge:
		err = r.purge(batch, n, what)
	default:
		removal.Trashed, err = r.trash.put(batch, n, what)
	}
	removal.Removed = err == nil && len(removal.Kept) == 0 && !what.KeepRecord
	return removal, err
}

// endBox ends a node's box and carries its Git work over. It adds to the intent
// whatever of the box is worth keeping in the trash.
func (r *Remover) endBox(n node.Node, consent Consent, what *intent) error {
	if n.Persistent {
		return r.endPersistentBox(n, consent, what)
	}
	if n.OfTask {
		r.boxes.endCommand(n)
	}
	if err := r.targets.remove(n, consent); err != nil {
		return err
	}
	if err := login.End(n.Folder); err != nil {
		r.note(fmt.Sprintf("the login of %s could not be kept, so its agent may ask for it again: %v", n.ID, err))
	}
	if err := r.boxes.endGitAccess(n); err != nil {
		if !consent.Held {
			return fmt.Errorf("%w\nthe box's Git work stays with its node; dabs rm %s tries again, and with -y gives up", err, n.ID)
		}
		r.note(err.Error())
		what.Git = true
	}
	// A damaged record may have been a place's.
	if n.Kind == node.Damaged && filetree.Exists(readyPath(n)) {
		what.Git = consent.Held
		what.KeepRecord = what.KeepRecord || !consent.Held
	}
	return nil
}

// endPersistentBox treats what the box has written over its image as work, like its held space.
func (r *Remover) endPersistentBox(n node.Node, consent Consent, what *intent) error {
	if !consent.Held {
		return fmt.Errorf("%s keeps its files between boots: remove it with %s %[1]s", n.ID, r.remedies.Remove)
	}
	if consent.Purge {
		return r.targets.remove(n, consent)
	}
	what.Spaces = append(what.Spaces, driverSpace)
	if _, inFolder := r.targets.ChangesOf(n); inFolder {
		return r.boxes.Stop(context.Background(), n)
	}
	// The trash holds only files, and this target keeps the box somewhere else.
	if err := r.targets.remove(n, consent); err != nil {
		return err
	}
	r.note(fmt.Sprintf("the container of %s is deleted: the trash keeps only what was in its mounts", n.ID))
	return nil
}

// checkUnused makes sure that a place can be taken away. It also writes a
// worktree's record again if that is lost, since retiring goes by the record.
func (r *Remover) checkUnused(batch *catalog.Batch, place node.Node) (err error) {
	if box := batch.WriterIn(placePath(place)); box != "" && isReady(place) {
		return fmt.Errorf("the box %s is using its files: remove that first", box)
	} else if isOurWorktree(place) && isReady(place) {
		_, err = r.places.worktree(place)
	}
	return err
}

func (r *Remover) purge(batch *catalog.Batch, n *node.Locked, what intent) error {
	var folders []string
	if what.Git {
		_ = os.Remove(readyPath(n.Node))
		notes, err := batch.Retire(context.Background(), gitDirOf(n.Node), false)
		r.note.each(notes)
		if err != nil {
			return err
		}
		folders = append(folders, gitDirOf(n.Node))
	}
	for _, space := range what.Spaces {
		folders = append(folders, n.Path(space))
	}
	for _, path := range folders {
		if err := filetree.Remove(path); err != nil {
			return err
		}
	}
	return dropNode(n, what)
}

// NeedsConsent reports whether removing the trees is worth a question.
func NeedsConsent(trees []*Tree) bool {
	count, atStake := 0, false
	Walk(trees, func(t *Tree) {
		count++
		atStake = atStake || t.State == StateLive || t.State == StateUnknown ||
			slices.Contains(t.Holds, node.Held) || slices.Contains(t.Holds, node.Volume)
	})
	return atStake || count > 1
}
