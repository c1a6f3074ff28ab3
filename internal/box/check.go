package box

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/change/check"
	"paddock/internal/change/land"
	"paddock/internal/sys/state"
)

// This file finds a proposal's checks and their verdict. checkrun.go runs them.

// ChecksOf returns the verdicts on a place's work. No box sees them.
func ChecksOf(place node.Node) check.Store {
	return check.Store{Dir: filepath.Join(taskDir(place), "checks")}
}

// A Checkable is the result of a merge, with the checks that it must pass.
type Checkable struct {
	check.Suite
	Place  node.Node
	result land.Result
}

// Key names its verdict. It is empty if there are no checks.
func (c Checkable) Key() string { return c.Suite.Key(c.result.ID) }

// Checkable needs work that can be merged. The checks are those of its base, where no box can have changed them.
func (p *Proposal) Checkable(ctx context.Context) (c Checkable, err error) {
	c.Place = p.Place
	name, text, err := p.BaseFile(ctx, projectFiles(p.Place))
	if err == nil && mentionsChecks(text) {
		c.Folder = path.Dir(name)
		c.Commands, err = recipe.ChecksIn(name, text)
	}
	if err != nil {
		return c, fmt.Errorf("read the checks of %s: %w", p.Onto, err)
	}
	if len(c.Commands) > 0 {
		c.result, err = p.Result()
	}
	return c, err
}

// MayHaveChecks is false if a place's base has none. It takes no snapshot, and so is quick.
func (pl *Places) MayHaveChecks(ctx context.Context, n node.Node) bool {
	files, err := pl.readPlace(n)
	if err != nil {
		return false
	}
	_, text, err := land.BaseFileOf(ctx, files, projectFiles(n))
	return err == nil && mentionsChecks(text)
}

// mentionsChecks is false for a project's file that need not be parsed. In UTF-16, zero bytes stand between the letters.
func mentionsChecks(text []byte) bool {
	return strings.Contains(strings.ReplaceAll(string(text), "\x00", ""), "check")
}

// projectFiles lists where the project's file may be, from the folder where a task was started up to the top.
func projectFiles(n node.Node) (paths []string) {
	folder := "."
	if task, worktree := n.Task, n.Worktree; task != nil && worktree != nil && state.Within(task.Dir, worktree.Repo) {
		folder, _ = filepath.Rel(worktree.Repo, task.Dir)
	}
	for ; folder != "."; folder = filepath.Dir(folder) {
		paths = append(paths, recipe.FilesIn(folder)...)
	}
	paths = append(paths, recipe.FilesIn(".")...)
	// Git is asked for them line by line.
	return slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "\n") })
}

// Check runs the checks in a box like that of the plan, and records their verdict.
// If another command is running them on the same files, it takes that one's verdict.
func (l *Launcher) Check(ctx context.Context, p *plan.Plan, c Checkable) (*check.Verdict, error) {
	store, began := ChecksOf(c.Place), time.Now()
	lock, err := state.Await(ctx, func() (lock *state.Lock, err error) {
		err = l.whileListed(ctx, c.Place, func() (err error) {
			lock, err = store.TryLock(c.Key())
			return err
		})
		return lock, err
	}, func() { l.note("waiting for the checks of " + c.Place.ID + ", which are already running") })
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	if verdict := store.Find(c.Key()); verdict != nil && verdict.Ended.After(began) {
		return store.WithLogs(verdict), nil
	}
	if len(p.Recipe.HostPorts) > 0 {
		// Whatever listens there, such as a database, is shared by all boxes.
		turn, err := state.Await(ctx, func() (*state.Lock, error) {
			return state.TryLockFile(filepath.Join(l.dir, "check-slots", "host-ports"))
		}, func() {})
		if err != nil {
			return nil, err
		}
		defer turn.Unlock()
	}
	verdict := &check.Verdict{Key: c.Key()}
	if c.result.Copy == nil {
		verdict.Tree = c.result.ID
	}
	err = l.runChecks(ctx, p, c, verdict)
	if failure, isSetup := errors.AsType[*SetupError](err); isSetup {
		verdict.Results, verdict.Denied = []check.Result{{Name: "setup", Command: failure.Step, Reason: failure.Reason, Log: failure.Log}}, failure.Denied
	} else if err != nil {
		return nil, fmt.Errorf("check %s: %w", c.Place.ID, err)
	}
	verdict.Passed, verdict.Ended = len(verdict.Failures()) == 0, time.Now().UTC()
	return verdict, l.whileListed(ctx, c.Place, func() error { return store.Save(*verdict) })
}

// whileListed writes to a place's folder, which must not bring back one that has just been removed.
func (l *Launcher) whileListed(ctx context.Context, place node.Node, write func() error) error {
	locked, err := state.Await(ctx, func() (*node.Locked, error) { return l.nodes.TryLock(place) }, func() {})
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was removed in the meantime", place.ID)
	} else if err != nil {
		return err
	}
	defer locked.Unlock()
	return write()
}
