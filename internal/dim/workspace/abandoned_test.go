package workspace

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/dim/project"
	"paddock/internal/driver"
	"paddock/test/faketarget"
)

// noGrants ends a verb at the first step that it takes on a running workspace.
type noGrants struct{ Controller }

func (noGrants) Issue(context.Context, project.WorkspaceGrant) (project.WorkspaceGrant, error) {
	return project.WorkspaceGrant{}, errors.New("it was taken for running")
}

// A box lingers for a moment after the command that boots it is killed. The fake
// one lingers for ever, so the next command always meets it.
func TestAWorkspaceWhoseBootWasKilledIsNotRunning(t *testing.T) {
	for name, c := range map[string]struct {
		phase    Phase
		detached bool
		want     string
	}{
		"killed in create":      {SettingUp, false, "workspace ws is stopped"},
		"killed in start":       {Stopped, false, "workspace ws is stopped"},
		"killed after the boot": {SettingUp, true, "it was taken for running"},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			t.Setenv("HOME", t.TempDir())
			target := &faketarget.Target{}
			m, err := Open(t.TempDir(), box.Config{Targets: target})
			check(err)
			m.Controller = noGrants{}

			n, err := m.Engine.Nodes.Create(node.Record{ID: "ws", Kind: node.Box, Persistent: true, Instance: node.NewInstance("ws")})
			check(err)
			check((&Workspace{node: n.Node}).setPhase(c.phase, ""))
			booted, err := target.Boot(t.Context(), driver.Spec{Ref: driver.Ref{Instance: n.Instance, Dir: filepath.Join(n.Folder, "box")}})
			check(err)
			if c.detached {
				check(booted.Detach())
			}
			n.Unlock()

			if _, err := m.Setup(t.Context(), "ws", false); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("setup gave %v, want %q", err, c.want)
			}
		})
	}
}
