package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/warm"
	"paddock/internal/box/warm/infer"
	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/place"
	"paddock/internal/place/access"
	"paddock/internal/place/warmtree"
)

// This file gives a boot its warm state. warmsource.go says what that is made
// from, warmkey.go finds it, and warmsetup.go runs a setup when there is none yet.

// warmStore returns the states in a folder, which the boxes and places among the nodes may hold.
func warmStore(dir string, nodes node.Store, trashDir string, boxes *Targets) warm.Store {
	return warm.Store{
		Dir: dir,
		// In the trash only a persistent box keeps its hold, as its own files lie over the state's.
		Holders: []warm.Holders{
			{Nodes: nodes.Dir, Sub: access.DirName}, {Nodes: nodes.Dir, Sub: string(driverSpace)}, {Nodes: trashDir, Sub: string(driverSpace)},
		},
		EndBox: boxes.endSetupBox, Forget: targets.ForgetChanges,
	}
}

// WarmStoreIn returns a store in another folder than the engine's own. Its states may be
// held by the boxes of any engine, in the given folders of nodes or of trash.
func (l *Launcher) WarmStoreIn(dir string, nodeFolders ...string) warm.Store {
	store := warm.Store{Dir: dir, EndBox: l.images.warm.EndBox, Forget: l.images.warm.Forget}
	for _, folder := range nodeFolders {
		store.Holders = append(store.Holders, warm.Holders{Nodes: folder, Sub: string(driverSpace)})
	}
	return store
}

// warmBoot completes a boot's inputs with the warm state of its recipe. task is the place of
// a task that is being prepared, and start the commit that a new one starts from. Both may be zero.
func (l *Launcher) warmBoot(ctx context.Context, p *plan.Plan, inputs *bootInputs, task node.Node, start string) (err error) {
	if p.Options.Warm != nil || p.Options.Mode == plan.Persistent || p.Options.UtilityOf != nil {
		return nil
	}
	inputs.warm, err = l.stateFor(ctx, p, inputs.image, task, start)
	p.Options.Warm = inputs.warm
	p.CreationIsLeft = inputs.warm == nil
	l.noteMountedTree(p)
	return err
}

// noteMountedTree explains why the box of a mounted folder lacks some of its setup's results.
func (l *Launcher) noteMountedTree(p *plan.Plan) {
	tree, harvest := treeSource(p), p.Options.Warm.Tree()
	if harvest == "" || tree == nil || tree.Kind != recipe.Mount || tree.Bound {
		return
	}
	files, err := warmtree.Open(harvest)
	if err != nil {
		return
	}
	if roots, _ := files.Roots(); len(roots) > 0 {
		l.note("this box mounts your own folder, so it does not get the files that the setup left in the tree: " +
			place.FirstFew(roots) + "; a worktree or a copy does")
	}
}

func (l *Launcher) stateFor(ctx context.Context, p *plan.Plan, image driver.BootImage, task node.Node, start string) (*warm.State, error) {
	mayInfer := p.Options.Task != nil
	if p.On != nil && !p.SetupIsOff() {
		held, wasWarm, err := l.heldBy(ctx, *p.On, p, image)
		if err != nil || held != nil {
			return held, err
		}
		// A task that began without a setup goes on without one.
		mayInfer = mayInfer && wasWarm
	}
	source, err := l.warmSource(ctx, p, mayInfer)
	if source == nil {
		return nil, err
	}
	source.task = task
	if start != "" {
		source.Commit = start
	}
	return l.warmUpIfAble(ctx, p, image, *source)
}

// warmUpIfAble goes without a setup that nobody wrote, if that fails or cannot be kept.
func (l *Launcher) warmUpIfAble(ctx context.Context, p *plan.Plan, image driver.BootImage, source WarmSource) (*warm.State, error) {
	made, err := l.warmUp(ctx, p, image, source)
	if failure, isOwn := errors.AsType[*SetupError](err); isOwn && failure.Inferred {
		l.images.Progress.Note(failure.Error())
		return nil, nil
	}
	if cannot, is := errors.AsType[cannotKeepError](err); is && !p.Recipe.Setup.HasCommand() {
		// A dev container's steps run in the box itself.
		if len(p.Creation) == 0 {
			l.note("no setup is inferred, as the target " + cannot.target + " cannot keep what it leaves")
		}
		return nil, nil
	}
	return made, err
}

func wantsSetup(p *plan.Plan, mayInfer bool) bool {
	return p.Recipe.Setup.HasCommand() || len(p.Creation) > 0 || (mayInfer && p.Recipe.Setup == nil)
}

// heldBy opens the state that a place was made with, as the files in its tree belong with that
// state's layer. It gives nil if that is gone, or is of no use to the plan's box.
func (l *Launcher) heldBy(ctx context.Context, place node.Node, p *plan.Plan, image driver.BootImage) (held *warm.State, wasWarm bool, err error) {
	held, err = l.images.warm.Held(gitDirOf(place))
	switch {
	case errors.Is(err, warm.ErrGone):
		return nil, true, nil
	case held == nil:
		return nil, false, err
	case held.Recipe == p.Recipe.Name && held.Ground == p.Ground(image, treePath(p)) && hasLayer(ctx, p, held.Layer()):
		return held, true, nil
	}
	held.Close()
	return nil, true, nil
}

// addWarm lays the plan's warm state over a box's image.
func addWarm(spec *driver.Spec, p *plan.Plan, image driver.BootImage) error {
	state := p.Options.Warm
	if state == nil {
		return nil
	}
	spec.Image.Warm = []string{state.Layer()}
	if p.Options.SetupIn == "" || p.Options.CheckedTree != "" {
		tree := cmp.Or(p.Options.CheckedTree, treePath(p))
		spec.Env = slices.Insert(spec.Env, len(image.Config.Env), infer.From(state.InferredFrom).Env(tree, p.Workdir)...)
	}
	if p.Options.SetupIn != "" {
		return nil // the state is open for as long as this box runs
	}
	return state.Hold(spec.Dir)
}

// warmFiller also gives the place a copy of a state's files, and has it hold that state. That may be nil.
func warmFiller(state *warm.State, fill filler) filler {
	return func(ctx context.Context, layout place.Layout) (place.Notes, error) {
		layout.Warm = state.Tree()
		notes, err := fill(ctx, layout)
		if err != nil {
			return notes, err
		}
		return notes, state.Hold(layout.Dir)
	}
}

// holdLike has a fork keep the state of its original.
func holdLike(store warm.Store, original node.Node, fork place.Layout) error {
	held, err := store.Held(gitDirOf(original))
	if errors.Is(err, warm.ErrGone) {
		return nil
	} else if err != nil {
		return err
	}
	defer held.Close()
	return held.Hold(fork.Dir)
}

// Prewarm makes the warm state that the box of a checked plan would start with. With fresh
// it does so in any case, and on top of nothing. It gives nil if there is nothing to set up.
func (l *Launcher) Prewarm(ctx context.Context, p *plan.Plan, fresh bool) (*warm.Record, error) {
	if err := l.trust.admit(p); err != nil {
		return nil, err
	}
	image, err := l.images.open(ctx, p)
	if err != nil {
		return nil, err
	}
	defer image.Close()
	source, err := l.warmSource(ctx, p, p.Options.Task != nil)
	if source == nil {
		return nil, err
	}
	source.Fresh, source.isAskedFor = fresh, true
	made, err := l.warmUp(ctx, p, image, *source)
	if made == nil {
		return nil, err
	}
	defer made.Close()
	return &made.Record, nil
}

// WarmUp finds or makes the state that the box will start with, for a caller that keeps the
// commits itself. It gives nil if the plan has no setup. The state is open until g is closed.
func (g *Gathered) WarmUp(ctx context.Context, source WarmSource) (_ *warm.State, err error) {
	if !wantsSetup(g.plan, false) {
		return nil, nil
	}
	g.inputs.warm, err = g.launcher.warmUp(ctx, g.plan, g.inputs.image, source)
	g.plan.Options.Warm = g.inputs.warm
	return g.inputs.warm, err
}

// warmDir is the folder of an engine's own states, which lies beside its nodes.
func warmDir(nodes node.Store) string { return filepath.Join(filepath.Dir(nodes.Dir), warm.DirName) }

// A noSetupError says why a box cannot have a warm state.
type noSetupError struct{ reason, remedy string }

func (e noSetupError) Error() string {
	return fmt.Sprintf("its setup cannot run, as %s: %s, or remove setup", e.reason, e.remedy)
}

// A cannotKeepError is a setup on a target that has no warm states.
type cannotKeepError struct{ target string }

func (e cannotKeepError) Error() string {
	return noSetupError{"the target " + e.target + " cannot keep what it leaves", "choose another target"}.Error()
}

func checkKeeper(p *plan.Plan) error {
	if keeper, is := p.Target.(driver.Keeper); !is || !keeper.CanKeep() {
		return cannotKeepError{p.Target.Name()}
	}
	return nil
}

// hasLayer asks the plan's target about a state's layer. One that does not answer fails the boot instead.
func hasLayer(ctx context.Context, p *plan.Plan, layer string) bool {
	has, err := p.Target.(driver.Keeper).HasChanges(ctx, layer)
	return has || err != nil
}
