package box

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/driver"
)

// A bootNode is the node that a boot uses, with the ways to let go of it.
type bootNode struct {
	node.Node
	place node.Node // that the box stands on
	// unlock is called when the boot is over, however it went.
	unlock func()
	// undo takes back what was made for a boot that failed.
	undo func() error
	// remove ends a box that does not stay.
	remove func(driver.Booted) (Removal, error)
}

// nodeFor is the one step in which the kinds of box differ.
func (l *Launcher) nodeFor(ctx context.Context, p *plan.Plan, image driver.BootImage) (bootNode, error) {
	switch {
	case p.Options.Mode == plan.Persistent:
		return l.persistentNode(p, image)
	case p.Options.UtilityOf != nil:
		return utilityNode(p)
	case p.Options.SetupIn != "":
		return setupNode(p)
	}
	place, err := l.placeMaker.placeFor(ctx, p)
	if err != nil {
		return bootNode{}, err
	}
	box, err := l.newNode(p, image, place)
	if err != nil {
		return bootNode{}, errors.Join(err, l.remover.purgeNew(p.Made))
	}
	return box, nil
}

// newNode records a box that stands on a place.
func (l *Launcher) newNode(p *plan.Plan, image driver.BootImage, place node.Node) (bootNode, error) {
	spec, err := json.Marshal(p.Recipe.Recipe)
	if err != nil {
		return bootNode{}, err
	}
	claim, extra := l.remover.claim, p.Options.Extra
	if p.Options.Task != nil {
		// The words hold the prompt, which info is not to show.
		claim, extra = l.remover.claimTaskBox, nil
	}
	claimed, err := claim(node.Record{
		ID: p.ID, Kind: node.Box, Parent: place.ID, Recipe: p.Recipe.Name, RecipeSpec: spec, OfTask: p.Options.Task != nil,
		Instance: node.NewInstance(shortName(image.Name)), Extra: extra, Target: p.TargetName,
	})
	if err != nil {
		return bootNode{}, err
	}
	undo := func() error {
		_, boxErr := l.remover.removeLocked(claimed, Consent{Stop: true})
		placesErr := l.remover.purgeNew(p.Made)
		return errors.Join(boxErr, placesErr)
	}
	remove := func(machine driver.Booted) (Removal, error) {
		// The lock comes first, as a stopped box's name is free for the taking.
		locked, err := l.nodes.Lock(claimed.Node)
		if err != nil {
			return Removal{Node: claimed.Node, Removed: true}, ignoreMissing(err)
		}
		defer locked.Unlock()
		machine.Close()
		return l.remover.removeLocked(locked, Consent{Stop: true})
	}
	return bootNode{Node: claimed.Node, place: place, unlock: claimed.Unlock, undo: undo, remove: remove}, nil
}

// persistentNode readies the caller's node, whose box may have run before.
func (l *Launcher) persistentNode(p *plan.Plan, image driver.BootImage) (bootNode, error) {
	n := p.Options.Node.Node
	// A box that was killed has left its control groups.
	if err := p.Target.Stop(refOf(n)); err != nil {
		return bootNode{}, err
	}
	if owner, can := p.Target.(driver.ImageOwner); can && owner.Outdated(refOf(n), image.Root) {
		l.note(fmt.Sprintf("%s stays on its first image, as %s cannot move its files to another: create it anew for the new one", n.ID, n.Target))
	}
	if image.Store != nil {
		// The box's changes will lie over exactly these layers, which must outlast a power cut as they do.
		if err := image.Store.Flush(); err != nil {
			return bootNode{}, err
		}
		// The hold on the image lies in the driver's folder, and still counts when that is in the trash.
		if err := image.Store.HoldIn(l.trashDir, string(driverSpace)); err != nil {
			return bootNode{}, err
		}
	}
	return bootNode{Node: n, place: n, unlock: func() {}, undo: func() error { return nil }}, nil
}
