package workspace

import (
	"context"
	"errors"
	"fmt"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/refusal"
)

// bootAgain starts a stopped workspace under the settings that are reviewed now.
func (h held) bootAgain(ctx context.Context) (Root, error) {
	root, err := h.Controller.Root(ctx, h.ProjectName)
	if err != nil {
		return root, err
	}
	plan, err := h.prepare(ctx, h.Record, root)
	if err != nil {
		return root, err
	}
	return root, h.bootStopped(ctx, plan)
}

// bootStopped sees to it that a start which is cut short does not pass for ready.
func (h held) bootStopped(ctx context.Context, plan bootPlan) error {
	defer plan.Release()
	if h.Phase != Stopped {
		if err := h.enter(Stopped, ""); err != nil {
			return err
		}
	}
	return h.boot(ctx, plan)
}

// Start boots a workspace, refreshes it if it can, and sets it up. For one that
// is running, it brings back only what is missing.
func (m *Manager) Start(ctx context.Context, name string, allowUnreviewed bool) (*Workspace, error) {
	return m.change(ctx, name, func(h held) error {
		if m.cutOff(h.Workspace) {
			if err := h.stop(ctx); err != nil {
				return err
			}
		}
		if !m.running(h.Workspace) {
			root, err := h.bootAgain(ctx)
			if err != nil {
				return err
			}
			return h.resume(ctx, root, allowUnreviewed)
		}
		if err := h.issue(ctx); err != nil || h.Phase == Ready {
			return err
		}
		return h.setUpOrRecord(ctx, allowUnreviewed)
	})
}

// resume never lets work in progress keep a workspace from coming back.
func (h held) resume(ctx context.Context, root Root, allowUnreviewed bool) error {
	if root.Commit != h.RootCommit {
		if err := h.refresh(ctx, root, fastForward); err != nil {
			h.Engine.Note(fmt.Sprintf("%v\nIt starts as it was, on the hooks of %s.", err, forge.Abbrev(h.RootCommit)))
		}
	}
	return h.setUpOrRecord(ctx, allowUnreviewed)
}

// Stop ends a workspace's processes, and keeps its files.
func (m *Manager) Stop(ctx context.Context, name string) error {
	h, err := m.hold(ctx, name)
	if err != nil {
		return err
	}
	defer h.lock.Unlock()
	return h.stop(ctx)
}

func (h held) stop(ctx context.Context) error {
	if err := h.Engine.Boxes.Stop(ctx, h.node); err != nil || h.checkMade() != nil {
		return err
	}
	return h.settle(Stopped, "")
}

// Restart is Stop and Start, after checking all that could refuse the start.
func (m *Manager) Restart(ctx context.Context, name string, allowUnreviewed bool) (*Workspace, error) {
	return m.change(ctx, name, func(h held) error {
		root, err := m.Controller.Root(ctx, h.ProjectName)
		if err != nil {
			return err
		}
		plan, err := m.prepare(ctx, h.Record, root)
		if err != nil {
			return err
		}
		defer plan.Release()
		if m.running(h.Workspace) {
			if err := h.checkRefresh(ctx, root, allowUnreviewed); err != nil {
				return err
			}
		}
		if err := m.Engine.Launcher.Preflight(ctx, plan.plan); err != nil {
			return err
		}
		if err := h.stop(ctx); err != nil {
			return err
		}
		if err := h.bootStopped(ctx, plan); err != nil {
			return err
		}
		return h.resume(ctx, root, allowUnreviewed)
	})
}

// changeRunning runs a verb that needs the workspace and the controller up.
func (m *Manager) changeRunning(ctx context.Context, name string, verb func(held) error) (*Workspace, error) {
	return m.change(ctx, name, func(h held) error {
		if _, err := m.Live(h.Workspace); err != nil {
			return err
		} else if err := h.issue(ctx); err != nil {
			return err
		}
		return verb(h)
	})
}

// Setup runs the setup again, without fetching.
func (m *Manager) Setup(ctx context.Context, name string, allowUnreviewed bool) (*Workspace, error) {
	return m.changeRunning(ctx, name, func(h held) error {
		found, err := h.hooks(allowUnreviewed)
		if err != nil {
			return err
		}
		return h.setUp(ctx, found)
	})
}

// Update refreshes a workspace and sets it up. Profiles other than nil replace
// those that it has.
func (m *Manager) Update(ctx context.Context, name string, profiles []string, allowUnreviewed bool) (*Workspace, error) {
	checked, err := CheckProfiles(profiles)
	if err != nil {
		return nil, err
	}
	return m.changeRunning(ctx, name, func(h held) error {
		root, err := m.Controller.Root(ctx, h.ProjectName)
		if err == nil {
			err = h.checkRefresh(ctx, root, allowUnreviewed)
		}
		if err == nil {
			err = h.refresh(ctx, root, fastForward)
		}
		if err != nil {
			return err
		}
		if profiles != nil {
			h.Profiles = checked
		}
		return h.setUpOrRecord(ctx, allowUnreviewed)
	})
}

// Align switches the checkout to the root branch at the reviewed commit.
func (m *Manager) Align(ctx context.Context, name string, reset bool) (*Workspace, error) {
	return m.changeRunning(ctx, name, func(h held) error {
		root, err := m.Controller.Root(ctx, h.ProjectName)
		if err != nil {
			return err
		} else if reset {
			return h.refresh(ctx, root, resetBranch)
		}
		return h.refresh(ctx, root, switchBranch)
	})
}

// SetLimits changes the given limits, at once if the workspace is running.
func (m *Manager) SetLimits(ctx context.Context, name string, limits cgroup.Limits) (*Workspace, error) {
	if limits.IsZero() {
		return nil, refusal.New("give at least one of --cpus, --memory and --pids-limit")
	}
	return m.change(ctx, name, func(h held) (err error) {
		_, err = withDefaults(ctx, h.target(), limits)
		if live, gone := m.Live(h.Workspace); gone == nil && err == nil {
			err = live.SetLimits(limits)
		}
		if err != nil {
			return refusal.Wrap(err)
		}
		h.Limits.Flags, h.Limits.InForce = limits.Or(h.Limits.Flags), limits.Or(h.Limits.InForce)
		return h.save()
	})
}

var errInterrupted = errors.New("the command was interrupted")
