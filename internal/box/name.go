package box

import (
	"errors"
	"fmt"
	"slices"

	"paddock/internal/box/node"
)

// claim creates a node. Its name is taken from a holder that is inactive.
func (r *Remover) claim(record node.Record) (*node.Locked, error) {
	if err := r.checkNoInstance(record.ID); err != nil {
		return nil, err
	}
	for {
		claimed, err := r.nodes.Create(record)
		if !errors.Is(err, node.ErrTaken) {
			return claimed, err
		}
		if err := r.freeName(record.ID); err != nil {
			return nil, err
		}
	}
}

// CheckFree refuses names that a new node could not take. It frees none.
func (r *Remover) CheckFree(names ...string) error {
	for _, name := range names {
		holder, err := r.nodes.Get(name)
		if err != nil {
			continue
		}
		r.Repair() // the holder may be what a killed command left
		trees, err := r.inventory.Subtrees(holder)
		if err != nil {
			return err
		}
		if len(trees) > 0 && trees[0].Active {
			return nameInUse(name)
		}
	}
	return nil
}

// checkNoInstance refuses a name that already means a box, as its instance.
func (r *Remover) checkNoInstance(name string) error {
	if !node.LooksLikeInstance(name) {
		return nil
	}
	nodes, err := r.nodes.List()
	if i := slices.IndexFunc(nodes, func(n node.Node) bool { return n.Instance == name }); i >= 0 {
		return fmt.Errorf("the name %q is in use as the instance of %s: choose another", name, nodes[i].ID)
	}
	return err
}

// A nameInUse is the name of a node that runs or holds files.
type nameInUse string

func (n nameInUse) Error() string {
	return fmt.Sprintf("the name %q is in use: choose another, or remove its holder with: dabs rm %[1]s", string(n))
}

func (n nameInUse) Is(target error) bool { return target == node.ErrTaken }

// freeName removes the node that has a name, if nothing is lost with it.
func (r *Remover) freeName(id string) error {
	holder, err := r.nodes.Get(id)
	if err != nil {
		return nil // gone by itself
	}
	if holder.Kind != node.Box {
		r.Repair() // the holder may be a place that a killed command left half made
	}
	trees, err := r.inventory.Subtrees(holder)
	if err != nil || len(trees) == 0 {
		return err
	}
	if trees[0].Active {
		return nameInUse(id)
	}
	stayed := false
	run := r.newRun(Consent{}, func(removal Removal) { stayed = stayed || !removal.Removed })
	run.removeAll(trees)
	// This takes the place of run.finish, since a boot need not wait for the disk.
	for _, removal := range run.pending {
		run.report(removal)
	}
	if len(run.failures) == 0 && stayed {
		return nameInUse(id)
	}
	return errors.Join(run.failures...)
}
