//go:build linux

package native

import (
	"context"
	"os"
	"path/filepath"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

func cgroupRecord(boxDir string) string { return filepath.Join(boxDir, "cgroup.json") }

// applyLimits puts an init that waits for its configuration under the spec's limits and the ceilings.
func applyLimits(ctx context.Context, spec driver.Spec, ceilings cgroup.Limits, pid int) (guest.Limits, error) {
	p := guest.Limits{Given: spec.Limits}
	// Moving a process to another group takes longer than a whole foreground boot,
	// so that does without, unless it is the one user whom RLIMIT_NPROC does not hold.
	isMachineRoot := userns.IsMachineRoot() && !needsDedicatedIDs(spec)
	if spec.Detachable || !spec.Limits.IsZero() || isMachineRoot {
		if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
			return p, err
		}
		var err error
		p.Defaults, err = cgroup.Apply(ctx, cgroup.Request{
			Record: cgroupRecord(spec.Dir), PID: pid, Given: spec.Limits, Ceilings: ceilings, Stays: spec.Detachable,
		})
		if err != nil {
			return p, err
		}
	}
	if p.Given.Or(p.Defaults).Pids == 0 {
		p.Processes = ceilings.Pids
	}
	return p, nil
}

func (c client) Usage() (cgroup.Usage, error) { return cgroup.Measure(cgroupRecord(c.Dir)) }

func (c client) SetLimits(limits cgroup.Limits) error {
	return cgroup.Change(cgroupRecord(c.Dir), limits)
}
