//go:build linux

package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

func cgroupRecord(ref driver.Ref) string { return filepath.Join(ref.Dir, "cgroup.json") }

// applyLimits puts an init that waits for its plan under the spec's limits and the ceilings.
func applyLimits(ctx context.Context, spec driver.Spec, pid int) (guest.Limits, error) {
	ceilings := cgroup.Ceilings()
	p := guest.Limits{Given: spec.Limits, SharedMemory: spec.SharedMemorySize(ceilings.Memory)}
	// Moving a process to another group takes longer than a whole foreground boot,
	// so that does without, unless it is the one user whom RLIMIT_NPROC does not hold.
	isMachineRoot := userns.IsMachineRoot() && !needsDedicatedIDs(spec)
	if spec.Detachable || !spec.Limits.IsZero() || isMachineRoot {
		if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
			return p, err
		}
		var err error
		p.Defaults, err = cgroup.Apply(ctx, cgroup.Request{
			Record: cgroupRecord(spec.Ref), PID: pid, Given: spec.Limits, Ceilings: ceilings, Stays: spec.Detachable,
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

// spawnUnderUserCeiling starts an init whose box cannot use up the user's
// processes, even together with other boxes. A user namespace remembers its
// creator's RLIMIT_NPROC, and refuses a fork inside it while that user has more
// processes anywhere. The kernel makes an exception for root.
func spawnUnderUserCeiling(spawn func() (*userns.Child, error)) (child *userns.Child, err error) {
	if userns.IsMachineRoot() {
		return spawn()
	}
	ceiling := cgroup.UserProcessCeiling()
	guest.WithProcessLimit(ceiling, func() { child, err = spawn() })
	if errors.Is(err, unix.EAGAIN) {
		err = fmt.Errorf("you run %d processes and threads or more, and no box starts beyond that ceiling: end some, or remove a box", ceiling)
	}
	return child, err
}

func (c client) Usage() (cgroup.Usage, error) { return cgroup.Measure(cgroupRecord(c.ref)) }

func (c client) SetLimits(limits cgroup.Limits) error {
	return cgroup.Change(cgroupRecord(c.ref), limits)
}
