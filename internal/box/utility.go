package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/place"
	"paddock/internal/place/clone"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/state"
)

// CloneOf returns the place of a persistent node, whose files are the named folder of its held space.
func (l *Launcher) CloneOf(n node.Node, files string) *clone.Clone {
	c := &clone.Clone{Target: n.Target}
	c.Layout = place.Layout{Node: n.ID, Dir: n.Path(driverSpace), Path: filepath.Join(n.Path(node.Held), files)}
	c.Changes, _ = l.targets.ChangesOf(n)
	c.RunUtility = func(ctx context.Context, name string, utility clone.Utility) error {
		owner, err := l.nodes.Get(name)
		if err != nil {
			return err
		}
		return l.RunUtility(ctx, owner, utility)
	}
	return c
}

// RunUtility boots the utility box on the owner's own target, as a weaker
// boundary would undo the user's choice.
func (l *Launcher) RunUtility(ctx context.Context, owner node.Node, utility clone.Utility) error {
	entry := recipe.Entry{Name: "utility"}
	entry.Workdir, entry.User, entry.Resources = "/", utility.User, utility.Limits
	p, err := plan.Resolve(entry, plan.Options{Target: owner.Target, UtilityOf: &owner, Additions: plan.Additions{Mounts: utility.Mounts, Env: utility.Env}})
	if err != nil {
		return err
	}
	p.Target = l.targets.Of(owner)
	booted, err := l.Boot(ctx, p)
	if err != nil {
		return err
	}
	// What cannot be removed now goes with the owner.
	defer func() { _, _ = booted.Finish() }()
	said := &capped.Head{Limit: 4 << 10}
	status, err := driver.Run(ctx, booted.machine, driver.Command{Argv: utility.Argv}, driver.Streams{In: utility.In, Out: utility.Out, Err: said})
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	if status != 0 {
		return fmt.Errorf("status %d: %s", status, bytes.TrimSpace(said.Data))
	}
	return nil
}

// utilityImage is this machine's own system or, where an engine cannot boot that,
// the image of the owner's container.
func utilityImage(target driver.Target, owner node.Node) (driver.BootImage, error) {
	images, ownsImages := target.(driver.ImageOwner)
	if !ownsImages {
		return driver.BootImage{Root: driver.Image{Host: true}}, nil
	}
	image, found := images.ImageOf(refOf(owner))
	if !found {
		return driver.BootImage{}, fmt.Errorf("%s has no container on %s whose image could look at its files: start it first", owner.ID, owner.Target)
	}
	return driver.BootImage{Root: image}, nil
}

// utilityNode gives a utility box a folder in its owner's tmp space. It has no
// record, so no listing shows it, and it goes with its owner at the latest.
func utilityNode(p *plan.Plan) (bootNode, error) {
	tmp, instance := p.Options.UtilityOf.Path(node.Tmp), node.NewInstance("utility")
	n := node.Node{Record: node.Record{ID: instance, Kind: node.Box, Instance: instance, Target: p.TargetName}, Folder: filepath.Join(tmp, instance)}
	// MkdirAll would bring back an owner that has just been removed.
	if err := os.Mkdir(tmp, state.DirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return bootNode{}, err
	}
	return unlistedNode(p, n), nil
}

// unlistedNode is for a box that has a folder, and is not among the nodes.
func unlistedNode(p *plan.Plan, n node.Node) bootNode {
	undo := func() error {
		if err := p.Target.Remove(refOf(n)); err != nil {
			return err
		}
		return os.RemoveAll(n.Folder)
	}
	remove := func(machine driver.Booted) (Removal, error) {
		machine.Close()
		err := undo()
		return Removal{Node: n, Removed: err == nil}, err
	}
	return bootNode{Node: n, place: n, unlock: func() {}, undo: undo, remove: remove}
}
