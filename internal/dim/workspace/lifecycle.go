package workspace

import (
	"context"
	"errors"
	"fmt"

	"paddock/internal/dim/forge"
	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

// planReviewed plans a boot under the settings that are reviewed now. The caller must Release the plan.
func (l locked) planReviewed(ctx context.Context) (bootPlan, error) {
	root, err := l.Controller.Root(ctx, l.ProjectName)
	if err != nil {
		return bootPlan{}, err
	}
	return l.prepare(ctx, l.Record, root)
}

func (l locked) bootIfStopped(ctx context.Context) error {
	if l.running(l.Workspace) {
		return nil
	}
	plan, err := l.planReviewed(ctx)
	if err != nil {
		return err
	}
	return l.bootStopped(ctx, plan)
}

// bootStopped first records the phase as stopped, so that a start which is cut short does not pass for ready.
func (l locked) bootStopped(ctx context.Context, plan bootPlan) error {
	defer plan.Release()
	if l.Phase != Stopped {
		if err := l.setPhase(Stopped, ""); err != nil {
			return err
		}
	}
	gathered, err := l.gather(ctx, plan)
	if err != nil {
		return err
	}
	defer gathered.Close()
	return l.boot(ctx, plan, gathered)
}

// Start boots a workspace, refreshes it if it can, and sets it up. For one that
// is running, it brings back only what is missing.
func (m *Manager) Start(ctx context.Context, name string, allowUnreviewed bool) (*Workspace, error) {
	return m.change(ctx, name, func(l locked) error {
		if m.lostSupervisor(l.Workspace) {
			if err := l.stop(ctx); err != nil {
				return err
			}
		}
		if !m.running(l.Workspace) {
			plan, err := l.planReviewed(ctx)
			if err != nil {
				return err
			}
			return l.start(ctx, plan, allowUnreviewed)
		}
		if err := l.issueWorkspaceGrant(ctx); err != nil || l.Phase == Ready {
			return err
		}
		return l.setUpOrRecord(ctx, allowUnreviewed)
	})
}

// start goes on if the refresh fails, since work in progress must not keep a workspace from coming back.
func (l locked) start(ctx context.Context, plan bootPlan, allowUnreviewed bool) error {
	if err := l.bootStopped(ctx, plan); err != nil {
		return err
	}
	if plan.Root.Commit != l.RootCommit {
		if err := l.refresh(ctx, plan.Root, fastForward); err != nil {
			l.Engine.Note(fmt.Sprintf("%v\nIt starts as it was, on the hooks of %s.", err, forge.Abbrev(l.RootCommit)))
		}
	}
	return l.setUpOrRecord(ctx, allowUnreviewed)
}

// Stop ends a workspace's processes, and keeps its files.
func (m *Manager) Stop(ctx context.Context, name string) error {
	l, err := m.lock(ctx, name)
	if err != nil {
		return err
	}
	defer l.lock.Unlock()
	return l.stop(ctx)
}

func (l locked) stop(ctx context.Context) error {
	if err := l.stopBox(ctx); err != nil || l.checkCreated() != nil {
		return err
	}
	return l.commitPhase(Stopped, "")
}

// Restart is Stop and Start, after checking all that could refuse the start.
func (m *Manager) Restart(ctx context.Context, name string, allowUnreviewed bool) (*Workspace, error) {
	return m.change(ctx, name, func(l locked) error {
		plan, err := l.planReviewed(ctx)
		if err != nil {
			return err
		}
		defer plan.Release()
		if m.running(l.Workspace) {
			// A box of an older version takes no commands, so it restarts like a stopped one.
			if err := l.checkRefresh(ctx, plan.Root, allowUnreviewed); err != nil && !errors.Is(err, driver.ErrOutdated) {
				return err
			}
		}
		if err := m.Engine.Launcher.Preflight(ctx, plan.plan); err != nil {
			return err
		}
		if err := l.stop(ctx); err != nil {
			return err
		}
		return l.start(ctx, plan, allowUnreviewed)
	})
}

// changeRunning runs a verb that needs the workspace and the controller up.
func (m *Manager) changeRunning(ctx context.Context, name string, verb func(locked) error) (*Workspace, error) {
	return m.change(ctx, name, func(l locked) error {
		if _, err := m.Live(l.Workspace); err != nil {
			return err
		}
		if err := l.issueWorkspaceGrant(ctx); err != nil {
			return err
		}
		return verb(l)
	})
}

// Setup runs the setup again, without fetching.
func (m *Manager) Setup(ctx context.Context, name string, allowUnreviewed bool) (*Workspace, error) {
	return m.changeRunning(ctx, name, func(l locked) error {
		found, err := l.hooks(allowUnreviewed)
		if err != nil {
			return err
		}
		return l.setUp(ctx, found)
	})
}

// Update refreshes a workspace and sets it up. Profiles other than nil replace
// those that it has.
func (m *Manager) Update(ctx context.Context, name string, profiles []string, allowUnreviewed bool) (*Workspace, error) {
	checked, err := CheckProfiles(profiles)
	if err != nil {
		return nil, err
	}
	return m.changeRunning(ctx, name, func(l locked) error {
		root, err := m.Controller.Root(ctx, l.ProjectName)
		if err == nil {
			err = l.checkRefresh(ctx, root, allowUnreviewed)
		}
		if err == nil {
			err = l.refresh(ctx, root, fastForward)
		}
		if err != nil {
			return err
		}
		if profiles != nil {
			l.Profiles = checked
		}
		return l.setUpOrRecord(ctx, allowUnreviewed)
	})
}

// Align switches the checkout to the root branch at the reviewed commit.
func (m *Manager) Align(ctx context.Context, name string, reset bool) (*Workspace, error) {
	return m.changeRunning(ctx, name, func(l locked) error {
		root, err := m.Controller.Root(ctx, l.ProjectName)
		if err != nil {
			return err
		}
		if reset {
			return l.refresh(ctx, root, resetBranch)
		}
		return l.refresh(ctx, root, switchBranch)
	})
}

// SetLimits changes the given limits, at once if the workspace is running.
func (m *Manager) SetLimits(ctx context.Context, name string, limits cgroup.Limits) (*Workspace, error) {
	if limits.IsZero() {
		return nil, refusal.New("give at least one of --cpus, --memory and --pids-limit")
	}
	return m.change(ctx, name, func(l locked) (err error) {
		_, err = withDefaults(ctx, l.target(), limits)
		if live, gone := m.Live(l.Workspace); gone == nil && err == nil {
			err = live.SetLimits(limits)
		}
		if err != nil {
			return refusal.Wrap(err)
		}
		l.Limits.Flags, l.Limits.InForce = limits.Or(l.Limits.Flags), limits.Or(l.Limits.InForce)
		return l.save()
	})
}

var errInterrupted = errors.New("the command was interrupted")
