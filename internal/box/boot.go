package box

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/userns"
)

// A Booted box is one that this process started. The caller must Finish it.
type Booted struct {
	Live
	plan    *Plan
	machine driver.Booted
}

// Boot starts a checked plan's box. A failure leaves nothing of it behind.
func (e *Engine) Boot(ctx context.Context, p *Plan) (_ *Booted, err error) {
	if err := e.admit(p); err != nil {
		return nil, err
	}
	defer p.confinement.close()
	if err := p.confine(ctx); err != nil {
		return nil, err
	}
	image, err := e.imageFor(ctx, p)
	if err != nil {
		return nil, err
	}
	defer image.close()
	place, err := e.placeFor(ctx, p)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.unmake(p.Made...))
		}
	}()
	spec, err := json.Marshal(p.Recipe)
	if err != nil {
		return nil, err
	}
	claimed, err := e.claim(node.Record{
		ID: p.id, Kind: node.Box, Parent: place.ID, Recipe: p.Name, RecipeSpec: spec,
		Instance: node.NewInstance(image.name), Extra: p.Options.Extra, Target: p.target,
	}, p.Options.Name != "")
	if err != nil {
		return nil, err
	}
	defer claimed.Unlock()
	machine, err := e.start(ctx, p, image, claimed.Node, place)
	if err != nil {
		_, cleanup := e.removeLocked(claimed, Consent{Stop: true})
		return nil, errors.Join(err, cleanup)
	}
	return &Booted{Live{claimed.Node, machine, e, !p.stays()}, p, machine}, nil
}

// claim creates a node. A chosen name is taken from a holder that is inactive.
func (e *Engine) claim(record node.Record, chosen bool) (*node.Locked, error) {
	if chosen {
		if err := e.checkNoInstance(record.ID); err != nil {
			return nil, err
		}
	}
	for {
		claimed, err := e.Nodes.Create(record)
		if !errors.Is(err, node.ErrTaken) {
			return claimed, err
		}
		if err := e.evict(record.ID); err != nil {
			return nil, err
		}
	}
}

func (e *Engine) checkNoInstance(name string) error {
	if !node.LooksLikeInstance(name) {
		return nil
	}
	nodes, err := e.Nodes.List()
	if i := slices.IndexFunc(nodes, func(n node.Node) bool { return n.Instance == name }); i >= 0 {
		return fmt.Errorf("the name %q is in use as the instance of %s: choose another", name, nodes[i].ID)
	}
	return err
}

// A nameInUse is the name of a node that cannot be evicted.
type nameInUse string

func (n nameInUse) Error() string {
	return fmt.Sprintf("the name %q is in use: choose another, or remove its holder with: dabs rm %[1]s", string(n))
}

func (e *Engine) evict(id string) error {
	holder, err := e.Nodes.Get(id)
	if err != nil {
		return nil // gone by itself
	}
	trees, err := e.Subtrees(holder)
	if err != nil || len(trees) == 0 {
		return err
	}
	inUse := nameInUse(id)
	if trees[0].Active {
		return inUse
	}
	stayed := false
	_, err = e.removeAll(e.checkouts().Sweep(), trees, Consent{}, func(r Removal) { stayed = stayed || !r.Removed })
	if err == nil && stayed {
		return inUse
	}
	return err
}

// start boots the machine of a claimed node, and does what the mode asks.
func (e *Engine) start(ctx context.Context, p *Plan, image bootImage, box, place node.Node) (driver.Booted, error) {
	spec, err := e.specFor(ctx, p, image, box, place)
	if err == nil {
		err = image.holdFor(box)
	}
	if err == nil && p.stays() {
		err = box.MakeSpaces()
	}
	if err != nil {
		return nil, err
	}
	e.noteSurprises(p, image)
	machine, err := p.driver.Boot(ctx, spec)
	if err != nil {
		return nil, err
	}
	if p.Options.Mode == Detached {
		err = Live{Node: box, box: machine, engine: e}.startLogged(p.Argv)
	}
	if err = cmp.Or(err, ctx.Err()); err == nil && p.stays() {
		err = machine.Detach()
	}
	if err != nil {
		machine.Close()
		return nil, err
	}
	if p.stays() && !IsRemote(box) {
		e.noteLogout(box)
	}
	return machine, nil
}

func (e *Engine) specFor(ctx context.Context, p *Plan, image bootImage, box, place node.Node) (spec driver.Spec, err error) {
	recipeEnv, err := p.settleHome(image)
	if err != nil {
		return spec, p.fault(p.Position, err)
	}
	spec = driver.Spec{
		Ref: refOf(box), Image: image.Image, Env: slices.Clone(image.env), Workdir: p.workdir, User: cmp.Or(p.User, image.user),
		Detachable: p.stays(), Persistent: box.Persistent,
	}
	e.addConfinement(&spec, p)
	spec.Env = append(spec.Env, recipeEnv...)
	spec.Env = append(append(spec.Env, p.fleetEnv...), "DABS_NAME="+box.Instance)
	p.Options.Fittings.addTo(&spec)
	if err := e.addNesting(&spec, p); err != nil {
		return spec, err
	}
	if err := e.addMounts(ctx, &spec, p, box, place); err != nil {
		return spec, err
	}
	addMountedPath(&spec, image)
	for _, s := range p.sockets {
		path, err := locate(s.origin, box, place)
		if err == nil {
			err = checkSocket(path)
		}
		if err != nil {
			return spec, p.fault(s.Position, err)
		}
		spec.Sockets = append(spec.Sockets, driver.Socket{Source: path, Target: s.target})
	}
	return spec, nil
}

func (e *Engine) noteSurprises(p *Plan, image bootImage) {
	if search, set := p.Env["PATH"]; set && !slices.ContainsFunc(strings.Split(search, ":"), driver.MeansPath) {
		e.Note("the recipe's PATH replaces the image's: to add to it, write PATH: " + search + ":$PATH")
	}
	if !image.Host && p.target == "" && !userns.HasRange() {
		e.Note("su and most package installs will fail, and chown will do nothing, because " + userns.ErrNoRange.Error())
	}
}

// Finish ends a run. Unless the box is to stay it is removed, all but the files
// in its held and volume spaces.
func (b *Booted) Finish() (Removal, error) {
	defer b.machine.Close()
	if b.plan.stays() {
		return Removal{Node: b.Node}, nil
	}
	// Locked first: a stopped box's name is free for the taking.
	locked, err := b.engine.Nodes.Lock(b.Node)
	if err != nil {
		return Removal{Node: b.Node, Removed: true}, ignoreMissing(err)
	}
	defer locked.Unlock()
	b.machine.Close()
	return b.engine.removeLocked(locked, Consent{Stop: true})
}
