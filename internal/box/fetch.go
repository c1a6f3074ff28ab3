package box

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/place/guard"
	"paddock/internal/sys/parallel"
)

// Syncs reports whether a node's box works on copies of its mounts, on another machine.
func (t *Targets) Syncs(n node.Node) bool {
	_, syncs := t.Of(n).(driver.Syncer)
	return syncs
}

// holder returns a box's target if that may still have files of it on another machine.
func (t *Targets) holder(n node.Node) (syncer driver.Syncer, holds bool) {
	syncer, syncs := t.Of(n).(driver.Syncer)
	return syncer, syncs && syncer.HoldsFiles(refOf(n))
}

// warnOnce keeps a dead server to one warning.
func (t *Targets) warnOnce(n node.Node, err error) {
	about, message := n.ID, fmt.Sprintf("warning: %s: %v", n.ID, err)
	if errors.As(err, new(*driver.UnreachableError)) {
		about, message = "server "+n.Target, fmt.Sprintf("warning: %v; its boxes' work is as last fetched", err)
	}
	if _, told := t.warned.LoadOrStore(about, true); !told {
		t.note(message)
	}
}

// askAtOnce calls ask with each index below count, and returns the results.
// It is for calls that mostly wait for a server.
func askAtOnce(count int, ask func(i int) error) []error {
	const mostAtOnce = 32
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	failures := make([]error, count)
	for i := range count {
		group.Go(func() error {
			failures[i] = ask(i)
			return nil
		})
	}
	_ = group.Wait()
	return failures
}

// isRemote reports whether inspecting a node asks a server: it is a box there, or that box's task.
func (inv *Inventory) isRemote(n node.Node) bool {
	if box, found := inv.nodes.BoxOf(n); found {
		n = box
	}
	return inv.targets.Syncs(n)
}

// inspectRemote fills in the trees that Forest has left bare, and warns of boxes that cannot be reached.
func (inv *Inventory) inspectRemote(trees []*Tree) {
	t := inv.targets
	failures := askAtOnce(len(trees), func(i int) error {
		n := trees[i].Node
		*trees[i] = *inv.Inspect(n)
		if syncer, syncs := t.Of(n).(driver.Syncer); syncs {
			return syncer.Ping(refOf(n))
		}
		return nil
	})
	for i, err := range failures {
		if err != nil {
			t.warnOnce(trees[i].Node, err)
		}
	}
}

// Each calls look for each of the nodes side by side, in a way that keeps slow servers from adding up.
func (inv *Inventory) Each(nodes []node.Node, look func(i int)) {
	if !slices.ContainsFunc(nodes, inv.isRemote) {
		parallel.For(len(nodes), 1, look)
		return
	}
	askAtOnce(len(nodes), func(i int) error {
		look(i)
		return nil
	})
}

// A transfer is what is asked of a server about one of its boxes.
type transfer func(ctx context.Context, syncer driver.Syncer, n node.Node) error

// fetch brings back what the box has done.
func fetch(ctx context.Context, syncer driver.Syncer, n node.Node) error {
	// Also after a failure, as some files may have come.
	defer guard.RunOnce(ctx, gitDirOf(n))
	return syncer.Fetch(ctx, refOf(n))
}

var errNotFetched = errors.New("its changes are still on the server")

// askOnly takes the place of fetch in a listing. It gives errNotFetched if fetch would bring anything.
func askOnly(ctx context.Context, syncer driver.Syncer, n node.Node) error {
	waiting, err := syncer.HasUnfetched(ctx, refOf(n))
	if waiting {
		return errNotFetched
	}
	return err
}

// fetchWork makes a transfer for those of the given boxes that are on servers. It
// returns, by their IDs, why the work of some is not here, and warns of failures.
func (t *Targets) fetchWork(ctx context.Context, nodes []node.Node, do transfer) map[string]error {
	unfetched := map[string]error{}
	for i, err := range t.fetchEach(ctx, nodes, do) {
		unfetched[nodes[i].ID] = err
		if err != nil && !errors.Is(err, errNotFetched) {
			t.warnOnce(nodes[i], err)
		}
	}
	return unfetched
}

// fetchAllWork is for a command that must see everything, and so fails where fetchWork warns.
func (t *Targets) fetchAllWork(ctx context.Context, nodes []node.Node) error {
	for i, err := range t.fetchEach(ctx, nodes, fetch) {
		if err != nil {
			return fmt.Errorf("the work of the box %s may be lost, as it cannot be fetched: %w\n"+
				"try again once %s has it, or give up what it has not sent back with: dabs rm %[1]s -y --force", nodes[i].ID, err, nodes[i].Target)
		}
	}
	return nil
}

func (t *Targets) fetchEach(ctx context.Context, nodes []node.Node, do transfer) []error {
	return askAtOnce(len(nodes), func(i int) error {
		n := nodes[i]
		syncer, holds := t.holder(n)
		if !holds {
			return nil
		}
		err := do(ctx, syncer, n)
		// If Ping fails too, err stays: the target may have said why, such as that a Pod was evicted.
		if errors.Is(err, driver.ErrGone) && syncer.Ping(refOf(n)) == nil {
			return fmt.Errorf("the server %s no longer has its files", n.Target)
		}
		return err
	})
}
