package box

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/warm"
	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/state"
)

// A WarmSource says what a setup runs on, and where its state is kept.
type WarmSource struct {
	Store warm.Store
	// Project and the plan's recipe name the line of states.
	Project string

	// Git reads Commit, which the box's tree starts from. Without a commit the setup has no tree.
	Git    git.Repo
	Commit string
	// Base is the tip of the base branch. Empty says that Commit has landed.
	// If the two have the same inputs, Commit gets the state of Base, and else one of its own.
	Base string
	// BoxPath is where every box has the tree, and Folder the one in that where a written setup runs.
	BoxPath, Folder string
	// Checkout writes a commit's files below the empty folder dir, with those of an earlier harvest.
	Checkout func(ctx context.Context, commit, dir, earlier string) (*warmtree.Scratch, place.Notes, error)

	// Fresh runs the setup in any case, and on top of nothing.
	Fresh bool
	// Afresh is the command by which a user asks for that.
	Afresh string
	// Shared says that the state serves more than the user's own boxes. Its
	// setup then gets none of their download caches, saved hosts or host ports.
	Shared bool

	// others are the sources that the setup's box has beside the tree.
	others []plan.Source
	// infer allows a setup that nobody wrote, and isAskedFor says that no box waits for it.
	infer, isAskedFor bool
	// task is the place of the task that waits for the setup, if one does.
	task node.Node
}

// treeSource is the source that a setup has a checkout in place of, or nil.
func treeSource(p *plan.Plan) *plan.Source {
	if i := slices.IndexFunc(p.Sources, func(s plan.Source) bool { return s.IsPlace() || s.Bound }); i >= 0 && p.Options.Task == nil {
		return &p.Sources[i]
	}
	if own := taskSources(p); len(own) > 0 {
		return own[0]
	}
	return nil
}

// treePath is where the plan's box has its tree, if it has one.
func treePath(p *plan.Plan) string {
	if tree := treeSource(p); tree != nil {
		return tree.BoxPath
	}
	return ""
}

// checkSetup refuses a written setup that could not run. The plan's sources must have been bound to its place.
func (pl *Planner) checkSetup(p *plan.Plan) error {
	if !p.Recipe.Setup.HasCommand() {
		return nil
	}
	if err := checkKeeper(p); err != nil || p.Options.Mode == plan.Persistent {
		return p.Wrap(err)
	}
	_, _, err := pl.places.setupOrigin(context.Background(), p)
	return p.Wrap(err)
}

// setupOrigin returns the repository that a plan's setup runs on, and the commit that the user has
// checked out there. For a box with no tree there is none. It gives a noSetupError if no setup can run.
func (pl *Places) setupOrigin(ctx context.Context, p *plan.Plan) (origin gitrepo.Repo, head string, err error) {
	tree := treeSource(p)
	if tree == nil {
		return origin, "", nil
	}
	folder, isWhole := tree.Host.Path, tree.Kind == recipe.Worktree
	if p.On != nil {
		// Never the place itself, whose commits are a box's.
		folder, isWhole = pl.originOf(*p.On), isOurWorktree(*p.On)
	}
	top, inRepository := gitrepo.Root(folder)
	switch {
	case len(tree.Exclude) > 0:
		return origin, "", noSetupError{"it would see the files that exclude keeps from the box", "remove exclude"}
	case !inRepository:
		return origin, "", noSetupError{"it runs on a commit, and " + folder + " is in no Git repository", "run git init and commit"}
	case !isWhole && top != folder:
		return origin, "", noSetupError{"it runs on a whole commit, and the box has only " + folder, "use a worktree: source"}
	}
	if origin, err = pl.git.Find(ctx, folder); err != nil {
		return origin, "", err
	}
	if head, _ = origin.Tip(ctx); !git.IsObjectID(head) {
		return origin, "", noSetupError{"it runs on a commit, and " + top + " has none yet", "make one"}
	}
	return origin, head, nil
}

// originOf returns the folder that a place was made from.
func (pl *Places) originOf(n node.Node) string {
	if n.Worktree != nil {
		return n.Worktree.Repo
	}
	if files, err := pl.filesOf(context.Background(), n); err == nil {
		return files.Info().Origin
	}
	return "/"
}

// warmSource describes the setup of one of the user's recipes, at the commit that they have checked out.
// It gives nil if the plan calls for none, or for one that nobody wrote and that cannot run.
func (l *Launcher) warmSource(ctx context.Context, p *plan.Plan, mayInfer bool) (*WarmSource, error) {
	if !wantsSetup(p, mayInfer) {
		return nil, nil
	}
	origin, head, err := l.planner.places.setupOrigin(ctx, p)
	if _, cannot := errors.AsType[noSetupError](err); cannot && !p.Recipe.Setup.HasCommand() {
		return nil, nil
	} else if err != nil {
		return nil, p.Wrap(err)
	}
	source := &WarmSource{Store: l.images.warm, Project: p.Recipe.Base, others: readOnlyMounts(p), infer: mayInfer}
	source.Afresh = "dabs build --no-cache " + p.Recipe.Name
	if p.Options.Task != nil {
		source.Afresh = "dabs build --no-cache --task " + p.Recipe.Name
	}
	if head == "" {
		return source, nil
	}
	source.Project, source.Git, source.Commit, source.Base, source.BoxPath = origin.Tree, origin.Bare(), head, head, treePath(p)
	if base := p.SetupBase(); base != origin.Tree && base != "" && state.Within(base, origin.Tree) {
		source.Folder, _ = filepath.Rel(origin.Tree, base)
	}
	source.Checkout = l.checkoutFrom(origin)
	return source, nil
}

// checkoutFrom makes the Checkout of a WarmSource.
func (l *Launcher) checkoutFrom(origin gitrepo.Repo) func(context.Context, string, string, string) (*warmtree.Scratch, place.Notes, error) {
	return func(ctx context.Context, commit, dir, earlier string) (*warmtree.Scratch, place.Notes, error) {
		scratch, notes, err := warmtree.NewScratch(ctx, l.git, origin, commit, dir, earlier)
		if err != nil {
			err = fmt.Errorf("check out %s for the setup: %w", origin.Tree, err)
		}
		return scratch, notes, err
	}
}

// readOnlyMounts are the sources that a setup may have: it can change none, and none belongs to one box or place.
func readOnlyMounts(p *plan.Plan) (mounts []plan.Source) {
	own, tree := taskSources(p), treeSource(p)
	for i, s := range p.Sources {
		isTree := &p.Sources[i] == tree || slices.Contains(own, &p.Sources[i]) || (tree != nil && state.Within(s.BoxPath, tree.BoxPath))
		if s.Kind == recipe.Mount && s.ReadOnly && s.Host.Space == "" && !s.Bound && !isTree {
			mounts = append(mounts, s)
		}
	}
	return mounts
}
