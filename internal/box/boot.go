package box

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/warm"
	"paddock/internal/driver"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

// A Launcher boots boxes.
type Launcher struct {
	dir        string // ~/.dabs
	trashDir   string
	nodes      node.Store
	git        gitrepo.Store
	targets    *Targets
	trust      *Trust
	images     *Images
	boxes      *Boxes
	hosts      *Hosts
	remover    *Remover
	planner    *Planner
	placeMaker *PlaceMaker
	note       notifier
	// settingUp has the keys of the setups that this process is running.
	settingUp sync.Map
}

// A Booted box is one that this process started. The caller must Finish it.
type Booted struct {
	Live
	machine driver.Booted
	// remove ends the machine and takes its node away. It is nil for a box that stays.
	remove func(driver.Booted) (Removal, error)
}

// Launch carries out any checked plan. One without an image only makes its places, and gives no box.
func (l *Launcher) Launch(ctx context.Context, p *plan.Plan) (*Booted, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if p.HasBox() {
		return l.Boot(ctx, p)
	}
	if err := l.trust.admit(p); err != nil {
		return nil, err
	}
	_, err := l.placeMaker.placeFor(ctx, p)
	return nil, err
}

// Boot starts a checked plan's box. Every box starts here: a recipe's, a fork, a
// workspace, a CI run and a utility box. A failure leaves nothing that it made behind.
func (l *Launcher) Boot(ctx context.Context, p *plan.Plan) (*Booted, error) {
	gathered, err := l.Gather(ctx, p)
	if err != nil {
		return nil, err
	}
	defer gathered.Close()
	return gathered.Boot(ctx)
}

// A Gathered boot has its secrets, ports and image, and has made no node yet.
type Gathered struct {
	launcher *Launcher
	plan     *plan.Plan
	inputs   bootInputs
}

// Gather is the first half of Boot, for a caller that has work to do in between. It must Close the result.
func (l *Launcher) Gather(ctx context.Context, p *plan.Plan) (*Gathered, error) {
	inputs, err := l.gather(ctx, p)
	if err != nil {
		return nil, err
	}
	return &Gathered{l, p, inputs}, nil
}

// Boot is the second half of Launcher.Boot.
func (g *Gathered) Boot(ctx context.Context) (*Booted, error) {
	if err := g.launcher.warmBoot(ctx, g.plan, &g.inputs, node.Node{}, ""); err != nil {
		return nil, err
	}
	return g.launcher.bootWith(ctx, g.plan, g.inputs)
}

// Close leaves a box that has booted as it is.
func (g *Gathered) Close() { g.inputs.close() }

func (l *Launcher) bootWith(ctx context.Context, p *plan.Plan, inputs bootInputs) (*Booted, error) {
	box, err := l.nodeFor(ctx, p, inputs.image)
	if err != nil {
		return nil, err
	}
	defer box.unlock()
	machine, err := l.start(ctx, p, inputs, box)
	if err != nil {
		return nil, errors.Join(err, box.undo())
	}
	booted := &Booted{Live: Live{Node: box.Node, box: machine, boxes: l.boxes, noGitSync: !p.Stays()}, machine: machine}
	if err = l.startContainer(ctx, p, booted); err == nil {
		err = l.applyMode(ctx, p, booted)
	}
	if err != nil {
		machine.Close()
		return nil, errors.Join(err, box.undo())
	}
	if !p.Stays() {
		booted.remove = box.remove
	}
	return booted, nil
}

// Finish ends a run. Unless the box is to stay it is removed, all but the files
// in its held and volume spaces.
func (b *Booted) Finish() (Removal, error) {
	defer b.machine.Close()
	if b.remove == nil {
		return Removal{Node: b.Node}, nil
	}
	return b.remove(b.machine)
}

// Preflight does the part of Boot that is slow or may well fail, and makes no
// node. The plan keeps the secrets that it has read, and the store the image.
func (l *Launcher) Preflight(ctx context.Context, p *plan.Plan) error {
	inputs, err := l.gather(ctx, p)
	if err != nil {
		return err
	}
	inputs.close()
	return nil
}

// bootInputs are what a box needs from the host. They are gathered first, so that
// a missing secret or a busy port stops a boot before anything is made.
type bootInputs struct {
	network plan.Network
	image   driver.BootImage
	// warm is the state that the boot has opened, if any.
	warm *warm.State
}

func (l *Launcher) gather(ctx context.Context, p *plan.Plan) (inputs bootInputs, err error) {
	// A utility box's recipe is Paddock's own, and its image is its owner's.
	if owner := p.Options.UtilityOf; owner != nil {
		inputs.image, err = utilityImage(p.Target, *owner)
		return inputs, err
	}
	if err := l.trust.admit(p); err != nil {
		return inputs, err
	}
	l.findRegistries(p)
	inputs.network, err = p.OpenNetwork(ctx)
	if err != nil {
		return inputs, refusal.Wrap(err)
	}
	inputs.image, err = l.images.open(ctx, p)
	if err != nil {
		inputs.network.Close()
	}
	return inputs, err
}

// findRegistries shows progress for what takes seconds the first time. The plan keeps the answer.
func (l *Launcher) findRegistries(p *plan.Plan) {
	progress := l.images.Progress
	if !p.Recipe.Egress.AllowsPackages() || progress.Output == nil || progress.Done == nil {
		return
	}
	found := make(chan struct{})
	go func() {
		p.PackageHosts()
		close(found)
	}()
	defer progress.Done()
	// Again and again, since any note takes the line away.
	for began := time.Now(); ; {
		select {
		case <-found:
			return
		case <-time.After(300 * time.Millisecond):
			fmt.Fprintf(progress.Output, "asking your package managers for their registries (%s)\n", time.Since(began).Round(time.Second))
		}
	}
}

// close is safe after a boot, as the box has its own copies of the ports and holds its image.
func (inputs *bootInputs) close() {
	inputs.warm.Close()
	inputs.network.Close()
	inputs.image.Close()
}

// start completes the plan's spec with what lies in the node, and has the target boot it.
func (l *Launcher) start(ctx context.Context, p *plan.Plan, inputs bootInputs, box bootNode) (driver.Booted, error) {
	if err := l.hosts.prepare(inputs.network.Policy(), p, box); err != nil {
		return nil, err
	}
	spec, err := p.Spec(ctx, refOf(box.Node), inputs.image, inputs.network, l.note)
	if err != nil {
		return nil, err
	}
	spec.AuthorityCache = filepath.Join(l.dir, driver.AuthorityCacheName)
	if err := l.addMounts(ctx, &spec, p, box.Node, box.place); err != nil {
		return nil, err
	}
	addMountedPath(&spec, inputs.image)
	if err := addWarm(&spec, p, inputs.image); err != nil {
		return nil, err
	}
	if err := addSockets(&spec, p, box.Node, box.place); err != nil {
		return nil, err
	}
	if err := p.AddTools(&spec, inputs.image, l.note); err != nil {
		return nil, err
	}
	if err := p.Furnish(&spec, inputs.image, box.Node, box.place); err != nil {
		return nil, err
	}
	p.AddProjectLinks(&spec)
	// The image stays open for as long as a setup runs.
	if p.Options.SetupIn == "" {
		if err := inputs.image.Hold(refOf(box.Node)); err != nil {
			return nil, err
		}
	}
	// Detached commands keep their logs there.
	if p.Stays() || p.Image.Devcontainer != nil {
		if err := box.MakeSpaces(); err != nil {
			return nil, err
		}
	}
	return p.Target.Boot(ctx, spec)
}

// applyMode starts a detached command, and lets a box that stays outlive this process.
func (l *Launcher) applyMode(ctx context.Context, p *plan.Plan, box *Booted) error {
	if p.Options.Mode == plan.Detached {
		command := driver.Command{Name: detachedName, Argv: p.Argv, Defaults: box.terminalEnv()}
		if task := p.Options.Task; task != nil {
			command.Terminal, command.Signs = &task.Size, task.Signs
			// Any terminal may attach later, so the command is told of a kind that all of them understand.
			command.Defaults = slices.DeleteFunc(command.Defaults, func(variable string) bool { return strings.HasPrefix(variable, "TERM=") })
			command.Defaults = append(command.Defaults, "TERM=xterm-256color")
		}
		if _, err := box.machine.Start(command, driver.Streams{}); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil || !p.Stays() {
		return err
	}
	if err := box.machine.Detach(); err != nil {
		return err
	}
	if l.targets.Syncs(box.Node) {
		return nil
	}
	if err := cgroup.CheckLogout(); err != nil {
		l.note(fmt.Sprintf("%s will stop at your last logout, because %v", box.Name(), err))
	}
	return nil
}

// Multiply makes count plans from a checked one, numbered from 1 in DABS_INDEX
// and in a chosen name. Their image is made first, once.
func (l *Launcher) Multiply(ctx context.Context, p *plan.Plan, count int) ([]*plan.Plan, error) {
	if err := l.trust.admit(p); err != nil {
		return nil, err
	}
	plans := make([]*plan.Plan, count)
	for i := range plans {
		options, index := p.Options, strconv.Itoa(i+1)
		if options.Name != "" {
			options.Name += "-" + index
		}
		// These are no part of the recipe, which stays as it was approved.
		options.Additions.Env = slices.Concat(options.Additions.Env, []string{"DABS_INDEX=" + index, "DABS_COUNT=" + strconv.Itoa(count)})
		member, err := plan.Resolve(p.Recipe, options)
		if err != nil {
			return nil, err
		}
		member.Target = p.Target
		plans[i] = member
		if err := l.planner.checkPlaces(member); err != nil {
			return nil, err
		}
	}
	if !p.HasBox() {
		return plans, nil
	}
	image, err := l.images.open(ctx, p)
	if err == nil {
		image.Close()
	}
	return plans, err
}
