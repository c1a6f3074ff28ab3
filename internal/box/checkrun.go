package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"time"

	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/warm"
	"paddock/internal/change/check"
	"paddock/internal/driver"
	"paddock/internal/place"
	"paddock/internal/place/checktree"
	"paddock/internal/place/nexttree"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/state"
)

// The limits of one check.
const (
	longestCheck  = 2 * time.Hour
	checkLogBytes = 1 << 20
)

// A checkRun is a Checkable on its way into a box.
type checkRun struct {
	Checkable
	*Launcher
	// plan is that of the place's own box.
	plan  *plan.Plan
	image driver.BootImage
	// commit has a worktree's result.
	commit string
	warm   *warm.State
}

// runChecks fills in the verdict's results.
func (l *Launcher) runChecks(ctx context.Context, p *plan.Plan, c Checkable, verdict *check.Verdict) (err error) {
	if err := l.trust.admit(p); err != nil {
		return err
	}
	r := &checkRun{Checkable: c, Launcher: l, plan: p}
	if r.image, err = l.images.open(ctx, p); err != nil {
		return err
	}
	defer r.image.Close()
	if c.result.Copy == nil {
		if r.commit, err = c.result.Commit(ctx); err != nil {
			return err
		}
	}
	if r.warm, err = r.findWarm(ctx); err != nil {
		return err
	}
	defer r.warm.Close()
	scratch, err := state.NewScratchAfter(filepath.Join(l.dir, "checks"), l.targets.endSetupBox)
	if err != nil {
		return err
	}
	tree := filepath.Join(scratch.Dir, place.TreeName)
	isLarge, err := r.writeTree(ctx, tree)
	if err == nil {
		err = r.runIn(ctx, scratch.Dir, tree, verdict)
	}
	if isLarge {
		checktree.Discard(scratch)
	} else {
		scratch.Close()
	}
	return err
}

// findWarm gives the base's state, or one of its own if the work changes what the setup depends on.
func (r *checkRun) findWarm(ctx context.Context) (*warm.State, error) {
	source, err := r.warmSource(ctx, r.plan, true)
	if source == nil {
		return nil, err
	}
	if r.commit != "" {
		source.Git, source.Commit, source.Base = r.result.Repo.Bare(), r.commit, r.result.Base
		source.Checkout = r.checkoutFrom(r.result.Repo)
	}
	return r.warmUpIfAble(ctx, r.plan, r.image, *source)
}

func (r *checkRun) writeTree(ctx context.Context, tree string) (isLarge bool, err error) {
	if r.result.Copy != nil {
		return false, r.result.Copy.WriteResult(ctx, place.Layout{Dir: tree + "-records", Path: tree, Warm: r.warm.Tree()})
	}
	cut := nexttree.Cut{Store: r.git, Repo: r.result.Repo, Commit: r.commit}
	if harvest := r.warm.Tree(); harvest != "" {
		if cut.Warm, err = warmtree.Open(harvest); err != nil {
			return false, err
		}
	}
	isLarge, notes, err := checktree.Write(ctx, cut, tree)
	r.note.each(notes)
	if err != nil || (r.warm != nil && r.warm.Private) {
		return isLarge, err
	}
	cut.Commit = r.result.Base
	return isLarge, nexttree.Start(cut, filepath.Join(tree, ".git", "index"))
}

// boxPlan is for a box with the tree, the recipe's read-only mounts and network, and no secret.
func (r *checkRun) boxPlan(dir, tree string) *plan.Plan {
	boxPath := treePath(r.plan)
	sources := []plan.Source{{Kind: recipe.Mount, Host: recipe.HostPath{Path: tree}, BoxPath: boxPath}}
	p := r.plan.ForSetup(dir, append(sources, readOnlyMounts(r.plan)...))
	p.Options.CheckedTree, p.Options.Warm, p.Workdir = boxPath, r.warm, path.Join(boxPath, r.Folder)
	p.Creation, p.CreationIsLeft = r.plan.Creation, r.warm == nil
	return p
}

func (r *checkRun) runIn(ctx context.Context, dir, tree string, verdict *check.Verdict) error {
	p := r.boxPlan(dir, tree)
	network, err := r.networkWithSaved(ctx, p, r.planner.places.originOf(r.Place))
	if err != nil {
		return err
	}
	booted, err := r.bootWith(ctx, p, bootInputs{network: network, image: r.image})
	if err != nil {
		return err
	}
	// What cannot be removed now goes with the scratch folder.
	defer func() { _, _ = booted.Finish() }()
	for _, command := range r.Commands {
		result, err := r.runOne(ctx, booted, command)
		if err != nil {
			return err
		}
		verdict.Results = append(verdict.Results, result)
	}
	verdict.Denied = deniedTo(booted)
	return nil
}

// runOne fails only if the check has no result that says something about the work.
func (r *checkRun) runOne(ctx context.Context, booted *Booted, command check.Command) (check.Result, error) {
	progress := r.images.Progress.OrSilent()
	defer progress.Done()
	fmt.Fprintf(progress.Output, "%s: %s\n", r.Place.ID, command.Name)
	limited, cancel := context.WithTimeout(ctx, longestCheck)
	defer cancel()
	log, began := &capped.Tail{Limit: checkLogBytes}, time.Now()
	output := io.MultiWriter(log, progress.Output)
	status, err := driver.Run(limited, booted.machine, driver.Command{Argv: command.Argv}, driver.Streams{Out: output, Err: output})
	result := check.Result{Name: command.Name, Command: plan.CommandText(command.Argv), Log: log.String()}
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	_, neverRan := errors.AsType[*driver.StartError](err)
	switch {
	case neverRan:
		result.Reason = "could not start: " + err.Error()
	case ctx.Err() == nil && limited.Err() != nil:
		result.Reason = "was ended after two hours"
	case ctx.Err() != nil || err != nil:
		return result, cmp.Or(ctx.Err(), err)
	case status != 0:
		result.Exit, result.Reason = &status, fmt.Sprintf("ended with status %d", status)
	default:
		result.Exit, result.Passed = &status, true
	}
	return result, nil
}
