package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"paddock/internal/place"
	"paddock/internal/place/clone"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/sys/capped"
)

// CloneOf returns the place of a persistent node, whose files are the named folder of its held space.
func (l *Launcher) CloneOf(n node.Node, files string) *clone.Clone {
	c := &clone.Clone{Target: n.Target}
	c.Layout = place.Layout{Node: n.ID, Dir: n.Path(driverSpace), Path: filepath.Join(n.Path(node.Held), files)}
	c.Changes, _ = l.targets.ChangesOf(n)
	c.RunHelper = func(ctx context.Context, name string, helper clone.Helper) error {
		owner, err := l.nodes.Get(name)
		if err != nil {
			return err
		}
		return l.RunHelper(ctx, owner, helper)
	}
	return c
}

// RunHelper boots the helper's box on the owner's own target, as a weaker
// boundary would undo the user's choice.
func (l *Launcher) RunHelper(ctx context.Context, owner node.Node, helper clone.Helper) error {
	entry := recipe.Entry{Name: "helper"}
	entry.Workdir, entry.User, entry.Resources = "/", helper.User, helper.Limits
	p, err := plan.Resolve(entry, plan.Options{Target: owner.Target, HelperOf: &owner, Additions: plan.Additions{Mounts: helper.Mounts, Env: helper.Env}})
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
	status, err := driver.Run(ctx, booted.machine, driver.Command{Argv: helper.Argv}, driver.Streams{In: helper.In, Out: helper.Out, Err: said})
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	if status != 0 {
		return fmt.Errorf("status %d: %s", status, bytes.TrimSpace(said.Data))
	}
	return nil
}

// helperImage is this machine's own system or, where an engine cannot boot that,
// the image of the owner's container.
func helperImage(target driver.Target, owner node.Node) (driver.BootImage, error) {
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
