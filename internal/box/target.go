package box

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/image"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/userns"
)

// Roles lists the jobs for which the binary starts itself again.
func Roles() []userns.Role { return append(targets.Roles(gitCompanion()), image.Roles()...) }

// gitCompanion carries a running box's Git work to the repositories that it
// shares, and disarms those that it makes.
func gitCompanion() driver.CompanionJob {
	return driver.CompanionJob{Start: privategit.Watch, Finish: privategit.SyncLast}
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

// checkNeeds refuses a box that its target cannot give all that the plan asks
// for. The plan's places must have been checked.
func (p *Plan) checkNeeds(stateDir string) error {
	if !p.HasBox() {
		return nil
	}
	if _, syncs := p.driver.(driver.Syncer); syncs {
		for _, s := range p.sources {
			if !s.isPlace() && !s.bound {
				return p.fault(s.Position, fmt.Errorf("a live %s cannot reach the server %s: use worktree: or copy:, whose work comes back", s.kind, p.target))
			}
		}
	}
	needs, err := p.needs(stateDir)
	if err == nil {
		err = p.driver.Check(context.Background(), needs)
	}
	if err != nil {
		return p.fault(p.Position, err)
	}
	return nil
}

func (p *Plan) needs(stateDir string) (driver.Needs, error) {
	rules, err := p.Egress.Rules()
	if err != nil {
		return driver.Needs{}, err
	}
	needs := driver.Needs{
		User: p.User, Variables: slices.Sorted(maps.Keys(p.Env)), Egress: rules.Mode, Limits: p.Resources, Nested: p.nestingNeeded(), Dir: stateDir,
		Secrets: len(p.secrets) > 0, HostPorts: len(p.HostPorts) > 0, Ports: len(p.Ports) > 0, Sockets: len(p.sockets) > 0, Publish: p.Publish,
	}
	for _, s := range p.sources {
		needs.MountPoints = append(needs.MountPoints, s.target)
	}
	source, err := p.image.choose(stateDir)
	needs.Image = &source
	return needs, err
}
