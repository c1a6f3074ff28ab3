package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/driver/remote"
	"paddock/internal/place/checkout"
)

// warnOnce keeps a dead server to one warning.
func (e *Engine) warnOnce(n node.Node, err error) {
	about, message := n.ID, fmt.Sprintf("warning: %s: %v", n.ID, err)
	if errors.As(err, new(*remote.UnreachableError)) {
		about, message = "server "+n.Target, fmt.Sprintf("warning: %v; its boxes' work is as last fetched", err)
	}
	if _, told := e.warned.LoadOrStore(about, true); !told {
		e.Note(message)
	}
}

// onServers visits boxes on servers side by side, since each mostly waits. It
// returns the result of each.
func (e *Engine) onServers(nodes []node.Node, visit func(d serverDriver, i int) error) []error {
	const mostAtOnce = 32
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	failures := make([]error, len(nodes))
	for i, n := range nodes {
		group.Go(func() error {
			d, err := e.serverOf(n)
			if err == nil {
				err = visit(d, i)
			}
			failures[i] = err
			return nil
		})
	}
	_ = group.Wait()
	return failures
}

// inspectRemote fills in the boxes on servers among trees, and says what is wrong with any.
func (e *Engine) inspectRemote(trees []*Tree) {
	trees = slices.DeleteFunc(slices.Clone(trees), func(t *Tree) bool { return t == nil || !IsRemote(t.Node) })
	nodes := make([]node.Node, len(trees))
	for i, t := range trees {
		nodes[i], t.State, t.Active = t.Node, StateUnknown, true
	}
	failures := e.onServers(nodes, func(d serverDriver, i int) error {
		*trees[i] = *e.Inspect(nodes[i])
		return d.Trouble(refOf(nodes[i]))
	})
	for i, err := range failures {
		if err != nil {
			e.warnOnce(nodes[i], err)
		}
	}
}

// fetchWork brings home what the boxes on servers have done, of those given. It
// warns of those for which it fails, and returns the reasons by their IDs.
func (e *Engine) fetchWork(ctx context.Context, nodes []node.Node) map[string]error {
	unfetched := e.tryFetching(ctx, nodes)
	for _, n := range nodes {
		if err := unfetched[n.ID]; err != nil {
			e.warnOnce(n, err)
		}
	}
	return unfetched
}

// fetchAllWork is fetchWork for a command that must see everything.
func (e *Engine) fetchAllWork(ctx context.Context, nodes []node.Node) error {
	unfetched := e.tryFetching(ctx, nodes)
	for _, n := range nodes {
		if err := unfetched[n.ID]; err != nil {
			return fmt.Errorf("the work of the box %s may be lost, as it cannot be fetched: %w\n"+
				"try again once %s has it, or give up what it has not sent back with: dabs rm %[1]s -y --force", n.ID, err, n.Target)
		}
	}
	return nil
}

func (e *Engine) tryFetching(ctx context.Context, nodes []node.Node) map[string]error {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n node.Node) bool { return !occupiesServer(n) })
	failures := e.onServers(nodes, func(d serverDriver, i int) error {
		// Also after a failure, as some files may have come.
		defer checkout.GuardOnce(ctx, gitDirOf(nodes[i]))
		err := d.Fetch(ctx, refOf(nodes[i]))
		// The site may know why, as of a Pod that was evicted.
		if errors.Is(err, driver.ErrGone) && d.Trouble(refOf(nodes[i])) == nil {
			return fmt.Errorf("the server %s no longer has its files", nodes[i].Target)
		}
		return err
	})
	unfetched := map[string]error{}
	for i, n := range nodes {
		unfetched[n.ID] = failures[i]
	}
	return unfetched
}

// fetchIfMoved lets the coming sync see the box's commits before it carries ours over.
func (l Live) fetchIfMoved(ctx context.Context) {
	if IsRemote(l.Node) && !l.passing && !checkout.InStep(gitDirOf(l.Node)) {
		l.engine.fetchWork(ctx, []node.Node{l.Node})
	}
}

// removeRemote removes a box on a server, with its work fetched unless the user gives that up.
func (e *Engine) removeRemote(n node.Node, consent Consent) error {
	d, err := e.serverOf(n)
	if err == nil {
		err = d.Remove(refOf(n))
	}
	switch {
	case err == nil:
		return nil
	case !consent.Work:
		return fmt.Errorf("%w\nthe box's work stays there until it can be fetched: try dabs rm %s again, or add --force to give it up", err, n.ID)
	}
	e.Note(fmt.Sprintf("giving up what %s has not sent back: %v", n.ID, err))
	if err := d.Abandon(refOf(n)); err != nil {
		e.Note(fmt.Sprintf("warning: %s may still run on %s, as %s", n.ID, n.Target, n.Instance))
	}
	return nil
}

// CopyLog writes a detached command's output so far or, if following, until it ends.
func (e *Engine) CopyLog(ctx context.Context, n node.Node, w io.Writer, follow bool) error {
	if occupiesServer(n) {
		d, err := e.serverOf(n)
		if err != nil {
			return err
		}
		return d.Log(ctx, refOf(n), w, follow)
	}
	log, err := OpenLog(n)
	if err != nil {
		return err
	}
	defer log.Close()
	return log.Copy(ctx, w, follow)
}

// IsLogging reports whether a detached command still runs. It fails for a node that has none.
func (e *Engine) IsLogging(ctx context.Context, n node.Node) (bool, error) {
	if occupiesServer(n) {
		d, err := e.serverOf(n)
		if err != nil {
			return false, err
		}
		return d.IsLogging(ctx, refOf(n))
	}
	log, err := OpenLog(n)
	if err != nil {
		return false, err
	}
	defer log.Close()
	return log.Growing(), nil
}
