//go:build linux

package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// limitsPlan is what init needs to know of a box's limits.
type limitsPlan struct {
	Given cgroup.Limits
	// Defaults are the ceilings that control groups enforce where no limit is given.
	Defaults cgroup.Limits
	// Processes is the ceiling that init enforces where no control group does.
	Processes    int64
	SharedMemory int64 // bytes
}

// grouped reports whether the box has control groups of its own.
func (p limitsPlan) grouped() bool { return !p.Given.Or(p.Defaults).IsZero() }

func cgroupRecord(ref driver.Ref) string { return filepath.Join(ref.Dir, "cgroup.json") }

// applyLimits puts an init that waits for its plan under the spec's limits and the ceilings.
func applyLimits(ctx context.Context, spec driver.Spec, pid int) (limitsPlan, error) {
	ceilings := cgroup.Ceilings()
	p := limitsPlan{Given: spec.Limits, SharedMemory: spec.SharedMemorySize(ceilings.Memory)}
	// Moving a process to another group takes longer than a whole foreground boot,
	// so that does without, unless it is the one user whom RLIMIT_NPROC does not hold.
	isMachineRoot := userns.IsMachineRoot() && !runsApart(spec)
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
	withProcessLimit(ceiling, func() { child, err = spawn() })
	if errors.Is(err, unix.EAGAIN) {
		err = fmt.Errorf("you run %d processes and threads or more, and no box starts beyond that ceiling: end some, or remove a box", ceiling)
	}
	return child, err
}

var processLimitMutex sync.Mutex

// withProcessLimit lowers this process's RLIMIT_NPROC for the children that
// start makes. Go offers no way to set it between fork and exec.
func withProcessLimit(processes int64, start func()) {
	processLimitMutex.Lock()
	defer processLimitMutex.Unlock()
	var own unix.Rlimit
	if processes > 0 && unix.Getrlimit(unix.RLIMIT_NPROC, &own) == nil && uint64(processes) < own.Cur {
		// A soft limit can always be moved below the hard one.
		_ = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: uint64(processes), Max: own.Max})
		defer func() { _ = unix.Setrlimit(unix.RLIMIT_NPROC, &own) }()
	}
	start()
}

// Usage implements driver.Metered.
func (c client) Usage() (cgroup.Usage, error) { return cgroup.Measure(cgroupRecord(c.ref)) }

// SetLimits implements driver.Resizable.
func (c client) SetLimits(limits cgroup.Limits) error {
	return cgroup.Change(cgroupRecord(c.ref), limits)
}
