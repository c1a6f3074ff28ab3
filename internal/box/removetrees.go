package box

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/place/catalog"
	"paddock/internal/sys/state"
)

// Remove takes the trees away, children first, and reports each node once its
// removal is on disk. A node stays if something still runs on it.
func (r *Remover) Remove(trees []*Tree, consent Consent, report func(Removal)) error {
	run := r.newRun(consent, report)
	run.removeAll(trees)
	return run.finish()
}

// RemoveLocked is Remove for one node that the caller has locked, and on which nothing stands.
func (r *Remover) RemoveLocked(n *node.Locked, consent Consent) (done Removal, err error) {
	run := r.newRun(consent, func(removal Removal) { done = removal })
	removal, err := r.removeWith(run.batch, n, consent)
	if err != nil {
		return Removal{}, err
	}
	run.pending = append(run.pending, removal)
	err = run.finish()
	return done, err
}

// A removalRun is the removals of one call. It holds their reports back until
// they are on disk, so that one wait for the disk serves many of them.
type removalRun struct {
	*Remover
	consent Consent
	batch   *catalog.Batch
	report  func(Removal)

	pending        []Removal
	began, flushed time.Time
	trashed        bool
	failures       []error
}

// flushEvery is how long a long run goes on before it reports what is done.
const flushEvery = time.Second

func (r *Remover) newRun(consent Consent, report func(Removal)) *removalRun {
	now := time.Now()
	return &removalRun{Remover: r, consent: consent, batch: catalog.NewBatch(r.git), report: report, began: now, flushed: now}
}

// removeAll goes on after a failure, but keeps what a failed or running node
// stands on. It reports whether the trees' parent may go.
func (r *removalRun) removeAll(trees []*Tree) (cleared bool) {
	cleared = true
	for _, t := range trees {
		if !r.removeAll(t.Children) {
			cleared = false
			continue
		}
		removal, err := r.removeOne(t)
		if err != nil {
			r.failures = append(r.failures, err)
			cleared = false
			continue
		}
		cleared = cleared && (removal.Removed || r.boxes.state(t.Node) != StateLive)
		r.pending = append(r.pending, removal)
		if time.Since(r.flushed) > flushEvery {
			r.flush()
		}
	}
	return cleared
}

func (r *removalRun) removeOne(t *Tree) (Removal, error) {
	// Its boxes are gone by now, so it is looked at without them.
	alone := &Tree{Node: t.Node, Work: t.Work}
	if t.IsWorktree() && !r.consent.Work {
		if len(t.Children) > 0 || r.consent.Purge {
			alone.Work = nil // it may have changed since the preview
		}
		if err := r.places.CheckReviewed(context.Background(), []*Tree{alone}); err != nil {
			return Removal{}, err
		}
	}
	removal, err := r.lockAndRemove(r.batch, t.Node, r.consent)
	if err != nil {
		return removal, fmt.Errorf("remove %s: %w", t.ID, err)
	}
	removal.Work = alone.Work
	return removal, nil
}

func (r *removalRun) flush() {
	if len(r.pending) == 0 {
		return
	}
	trashed := slices.ContainsFunc(r.pending, func(removal Removal) bool { return removal.Trashed.ID != "" })
	r.trashed = r.trashed || trashed
	var err error
	if trashed || slices.ContainsFunc(r.pending, func(removal Removal) bool { return ownsFiles(removal.Node) }) {
		err = r.batch.Flush(r.nodes.Dir)
	} else {
		// Only folders of nodes have gone, which need not wait for other programs' files.
		err = ignoreMissing(state.SyncDir(r.nodes.Dir))
	}
	for _, removal := range r.pending {
		if err == nil {
			r.report(removal)
		} else {
			r.failures = append(r.failures, fmt.Errorf("the removal of %s may not be on disk: %w", removal.Node.ID, err))
		}
	}
	r.pending, r.flushed = nil, time.Now()
}

// finish reports the rest, and then applies the trash's limits.
func (r *removalRun) finish() error {
	r.flush()
	if r.trashed {
		r.failures = append(r.failures, r.trash.evict(r.began))
	}
	return errors.Join(r.failures...)
}
