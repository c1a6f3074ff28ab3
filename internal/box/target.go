package box

import (
	"fmt"
	"slices"
	"sync"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/image"
	"paddock/internal/place/checktree"
	"paddock/internal/place/nexttree"
	"paddock/internal/sys/userns"
)

// Roles lists the jobs for which the binary starts itself again.
func Roles() []userns.Role {
	return slices.Concat(targets.Roles(companionJob()), image.Roles(), []userns.Role{nexttree.Role(), checktree.Role()})
}

// A Registry finds targets by their recorded names. Tests put a fake in place of targets.Registry.
type Registry interface {
	ForNewBox(name string) (driver.Target, error)
	ForBox(name string, ref driver.Ref) driver.Target
}

// Targets reaches the boxes of nodes, wherever they run.
type Targets struct {
	Registry
	note   notifier
	warned sync.Map // see warnOnce
}

// Of returns the target that a node's box was booted on.
func (t *Targets) Of(n node.Node) driver.Target { return t.ForBox(n.Target, refOf(n)) }

// ChangesOf returns the folder with what a box has written over its image, if its target has one.
func (t *Targets) ChangesOf(n node.Node) (dir string, found bool) {
	layered, found := t.Of(n).(driver.Layered)
	if !found {
		return "", false
	}
	return layered.ChangesDir(refOf(n)), true
}

// remove deletes a box. One on a server goes only with its work fetched, unless
// the user gives that up.
func (t *Targets) remove(n node.Node, consent Consent) error {
	target := t.Of(n)
	err := target.Remove(refOf(n))
	syncer, syncs := target.(driver.Syncer)
	if err == nil || !syncs {
		return err
	}
	if !consent.Work {
		return fmt.Errorf("%w\nthe box's work stays there until it can be fetched: try dabs rm %s again, or add --force to give it up", err, n.ID)
	}
	t.note(fmt.Sprintf("giving up what %s has not sent back: %v", n.ID, err))
	if err := syncer.Abandon(refOf(n)); err != nil {
		t.note(fmt.Sprintf("warning: %s may still run on %s, as %s", n.ID, n.Target, n.Instance))
	}
	return nil
}
