package box

import (
	"errors"
	"fmt"
	"slices"

	"paddock/internal/node"
	"paddock/internal/userns"
)

// Consent is what a removal may take. It is weighed against each node as it is
// under its lock, so that nothing which appeared since the preview is lost.
type Consent struct {
	Stop   bool // running boxes
	Held   bool // files in held
	Volume bool // files in volume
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
}

// Select returns the subtrees that a handle asks to remove.
func (e *Engine) Select(handle string, multiple bool) ([]*Tree, error) {
	if exact, err := e.Nodes.Get(handle); err == nil {
		return e.Subtrees(exact)
	}
	matches, err := e.Nodes.List()
	if err == nil {
		matches, err = node.Match(matches, handle)
	}
	if err != nil {
		return nil, err
	}
	if !multiple {
		match, err := node.Only(matches, handle)
		if err != nil {
			return nil, fmt.Errorf("%w, or take them all with --multiple", err)
		}
		if !match.SurelyMeans(handle) {
			return nil, fmt.Errorf("%w is named %q: to remove %s, give its whole name", node.ErrNoMatch, handle, match.ID)
		}
	}
	return e.Subtrees(matches...)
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

// Remove takes the trees away, children first, and reports each node. A node
// stays if something still runs on it.
func (e *Engine) Remove(trees []*Tree, consent Consent, report func(Removal)) error {
	_, err := e.removeAll(trees, consent, report)
	return err
}

func (e *Engine) removeAll(trees []*Tree, consent Consent, report func(Removal)) (allStopped bool, failures error) {
	allStopped = true
	for _, t := range trees {
		stopped, err := e.removeAll(t.Children, consent, report)
		if stopped && err == nil {
			var removal Removal
			if removal, err = e.remove(t.Node, consent); err != nil {
				err = fmt.Errorf("remove %s: %w", t.ID, err)
			} else {
				report(removal)
			}
			stopped = removal.Removed || e.stateOf(t.Node) != StateLive
		}
		allStopped, failures = allStopped && stopped, errors.Join(failures, err)
	}
	return allStopped, failures
}

func (e *Engine) remove(n node.Node, consent Consent) (Removal, error) {
	locked, err := e.Nodes.Lock(n)
	if err != nil {
		return Removal{Node: n, Removed: true}, ignoreMissing(err)
	}
	defer locked.Unlock()
	return e.removeLocked(locked, consent)
}

func (e *Engine) removeLocked(n *node.Locked, consent Consent) (Removal, error) {
	removal := Removal{Node: n.Node}
	if n.MayRun() {
		running := e.stateOf(n.Node) == StateLive
		if running && !consent.Stop {
			return removal, nil
		}
		// Its processes are dead before any file goes.
		if err := e.driver.Remove(refOf(n.Node)); err != nil {
			return removal, err
		}
		removal.Stopped = running
	}
	var taken []string
	for _, space := range node.Spaces() {
		if consent.Takes(space) || !n.HoldsFiles(space) {
			taken = append(taken, n.Path(space))
		} else {
			removal.Kept = append(removal.Kept, space)
		}
	}
	if len(removal.Kept) > 0 || consent.KeepRecord {
		return removal, errors.Join(userns.RemoveAll(taken...), n.MakeSpaces())
	}
	removal.Removed = true
	return removal, n.Delete()
}
