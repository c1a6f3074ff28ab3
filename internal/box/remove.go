package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place"
	"paddock/internal/place/catalog"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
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

// Select returns the nodes that the handles ask to remove.
func (inv *Inventory) Select(handles []string, multiple bool) ([]node.Node, error) {
	var nodes []node.Node
	list := sync.OnceValues(inv.nodes.List)
	for _, handle := range handles {
		if exact, err := inv.nodes.Get(handle); err == nil {
			nodes = append(nodes, exact)
			continue
		}
		all, err := list()
		if err != nil {
			return nil, err
		}
		matches, err := meantBy(handle, all, multiple)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, matches...)
	}
	return nodes, nil
}

// meantBy is stricter than the lookup of other commands, as a wrong guess removes something.
func meantBy(handle string, all []node.Node, multiple bool) ([]node.Node, error) {
	matches, err := node.Match(all, handle)
	if err != nil || multiple {
		return matches, err
	}
	match, err := node.Only(matches, handle)
	if err != nil {
		return nil, fmt.Errorf("%w, or take them all with --multiple", err)
	}
	if !match.SurelyMeans(handle) {
		return nil, fmt.Errorf("%w is named %q: to remove %s, give its whole name", node.ErrNoMatch, handle, match.ID)
	}
	return matches, nil
}

// NeedsConsent reports whether removing the trees is worth a question.
func NeedsConsent(trees []*Tree) bool {
	count, weighty := 0, false
	Walk(trees, func(t *Tree) {
		count++
		weighty = weighty || t.State == StateLive || t.State == StateUnknown ||
			slices.Contains(t.Holds, node.Held) || slices.Contains(t.Holds, node.Volume)
	})
	return weighty || count > 1
}

// flushEvery is how long a long removal goes on before it reports what is done.
const flushEvery = time.Second

// Remove takes the trees away, children first, and reports each node once its
// removal is on disk. A node stays if something still runs on it.
func (r *Remover) Remove(trees []*Tree, consent Consent, report func(Removal)) error {
	reporter := r.newReporter(report)
	_, err := r.removeAll(reporter.sweep, trees, consent, reporter.add)
	return errors.Join(err, reporter.close())
}

// RemoveLocked is Remove for one node that the caller has locked, and on which nothing stands.
func (r *Remover) RemoveLocked(n *node.Locked, consent Consent) (done Removal, err error) {
	reporter := r.newReporter(func(removal Removal) { done = removal })
	removal, err := r.removeWith(reporter.sweep, n, consent)
	if err != nil {
		return Removal{}, err
	}
	reporter.add(removal)
	err = reporter.close()
	return done, err
}

// A flushingReporter holds removals back until they are on disk. One wait for
// the disk serves many of them.
type flushingReporter struct {
	remover  *Remover
	sweep    *catalog.Batch
	report   func(Removal)
	pending  []Removal
	began    time.Time
	flushed  time.Time
	trashed  bool
	failures error
}

func (r *Remover) newReporter(report func(Removal)) *flushingReporter {
	now := time.Now()
	return &flushingReporter{remover: r, sweep: catalog.NewBatch(r.git), report: report, began: now, flushed: now}
}

// close reports the rest, and then applies the trash's limits.
func (r *flushingReporter) close() error {
	r.flush()
	if !r.trashed {
		return r.failures
	}
	err := r.remover.trash.evict(r.began)
	return errors.Join(r.failures, err)
}

func (r *flushingReporter) add(removal Removal) {
	r.pending = append(r.pending, removal)
	r.trashed = r.trashed || removal.Trashed.ID != ""
	if time.Since(r.flushed) > flushEvery {
		r.flush()
	}
}

func (r *flushingReporter) flush() {
	if len(r.pending) == 0 {
		return
	}
	var err error
	if slices.ContainsFunc(r.pending, func(removal Removal) bool { return removal.Trashed.ID != "" || ownsFiles(removal.Node) }) {
		err = r.remover.trash.flush(r.sweep)
	} else {
		// Only folders of nodes have gone, which need not wait for other programs' files.
		err = ignoreMissing(state.SyncDir(r.remover.nodes.Dir))
	}
	for _, removal := range r.pending {
		if err == nil {
			r.report(removal)
		} else {
			r.failures = errors.Join(r.failures, fmt.Errorf("the removal of %s may not be on disk: %w", removal.Node.ID, err))
		}
	}
	r.pending, r.flushed = nil, time.Now()
}

// removeAll goes on after a failure. It reports whether nothing runs in the trees any more.
func (r *Remover) removeAll(sweep *catalog.Batch, trees []*Tree, consent Consent, report func(Removal)) (allStopped bool, failures error) {
	allStopped = true
	for _, t := range trees {
		stopped, err := r.removeTree(sweep, t, consent, report)
		allStopped = allStopped && stopped
		failures = errors.Join(failures, err)
	}
	return allStopped, failures
}

func (r *Remover) removeTree(sweep *catalog.Batch, t *Tree, consent Consent, report func(Removal)) (stopped bool, err error) {
	stopped, err = r.removeAll(sweep, t.Children, consent, report)
	if !stopped || err != nil {
		return stopped, err
	}
	if t.IsWorktree() && !consent.Work {
		alone := &Tree{Node: t.Node, Work: t.Work}
		if len(t.Children) > 0 || consent.Purge {
			alone.Work = nil // it may have changed since the preview
		}
		err := r.places.CheckReviewed(context.Background(), []*Tree{alone})
		t.Work = alone.Work
		if err != nil {
			return false, err
		}
	}
	removal, err := r.remove(sweep, t.Node, consent)
	stopped = removal.Removed || r.boxes.state(t.Node) != StateLive
	if err != nil {
		return stopped, fmt.Errorf("remove %s: %w", t.ID, err)
	}
	removal.Work = t.Work
	report(removal)
	return stopped, nil
}

func (r *Remover) remove(sweep *catalog.Batch, n node.Node, consent Consent) (Removal, error) {
	locked, err := r.nodes.Lock(n)
	if err != nil {
		return Removal{Node: n, Removed: true}, ignoreMissing(err)
	}
	defer locked.Unlock()
	return r.removeWith(sweep, locked, consent)
}

// removeLocked removes one node, and does not wait for the disk.
func (r *Remover) removeLocked(n *node.Locked, consent Consent) (Removal, error) {
	return r.removeWith(catalog.NewBatch(r.git), n, consent)
}

// removeWith is the one way in which a node goes.
func (r *Remover) removeWith(sweep *catalog.Batch, n *node.Locked, consent Consent) (removal Removal, err error) {
	removal.Node = n.Node
	what := intent{KeepRecord: consent.KeepRecord}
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
		if err := r.checkUnused(sweep, n.Node); err != nil {
			return removal, err
		}
		what.Git = true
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
		err = r.purge(sweep, n, what)
	default:
		removal.Trashed, err = r.trash.put(sweep, n, what)
	}
	removal.Removed = err == nil && len(removal.Kept) == 0 && !what.KeepRecord
	return removal, err
}

// endBox ends a node's box and brings its Git work home. It adds to the intent
// whatever of the box is worth keeping in the trash.
func (r *Remover) endBox(n node.Node, consent Consent, what *intent) error {
	if n.Persistent {
		return r.endPersistentBox(n, consent, what)
	}
	if err := r.targets.remove(n, consent); err != nil {
		return err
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

func (b *Boxes) endGitAccess(n node.Node) error {
	b.trust.endWrites(n)
	notes, err := privategit.End(context.Background(), b.git, gitDirOf(n))
	b.note.each(notes)
	return err
}

// checkUnused makes sure that a place can be taken away. It also writes a
// worktree's record again if that is lost, since retiring goes by the record.
func (r *Remover) checkUnused(sweep *catalog.Batch, place node.Node) (err error) {
	if box := sweep.WriterIn(placePath(place)); box != "" && isReady(place) {
		return fmt.Errorf("the box %s is using its files: remove that first", box)
	} else if isOurWorktree(place) && isReady(place) {
		_, err = r.places.worktree(place)
	}
	return err
}

func (r *Remover) purge(sweep *catalog.Batch, n *node.Locked, what intent) error {
	var doomed []string
	if what.Git {
		_ = os.Remove(readyPath(n.Node))
		notes, err := sweep.Retire(context.Background(), gitDirOf(n.Node), false)
		r.note.each(notes)
		if err != nil {
			return err
		}
		doomed = append(doomed, gitDirOf(n.Node))
	}
	for _, space := range what.Spaces {
		doomed = append(doomed, n.Path(space))
	}
	for _, path := range doomed {
		if err := filetree.Remove(path); err != nil {
			return err
		}
	}
	return dropNode(n, what)
}

// unmake removes new places that no box came to stand on.
func (r *Remover) unmake(places ...node.Node) (failures error) {
	for _, place := range places {
		_, err := r.remove(catalog.NewBatch(r.git), place, Consent{Held: true, Volume: true, Purge: true})
		failures = errors.Join(failures, err)
	}
	return failures
}
