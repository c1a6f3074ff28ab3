package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// initThreads are allowed beyond a limit on processes, for the box's init.
const initThreads = 32

func (d Driver) limitOptions(limits cgroup.Limits) (options []string) {
	if limits.CPUs > 0 {
		options = append(options, "--cpus", strconv.FormatFloat(limits.CPUs, 'f', 3, 64))
	}
	if limits.Memory > 0 {
		options = append(options, "--memory", fmt.Sprint(limits.Memory))
	}
	if limits.Memory > 0 && d.program != Apple {
		options = append(options, "--memory-swap", fmt.Sprint(limits.Memory))
	}
	if limits.Pids > 0 {
		options = append(options, "--pids-limit", fmt.Sprint(limits.Pids+initThreads))
	}
	return options
}

// ceilings returns the default limits for the resources that a spec leaves open.
// Can is nil if the engine was not asked, which would slow a foreground boot.
func (d Driver) ceilings(spec driver.Spec, can *abilities) (ceilings cgroup.Limits) {
	if d.program == Apple {
		return ceilings // each box is a machine of its own, with a fixed size
	}
	// An engine of root's that lacks the controller only warns. Under gVisor this
	// counts other things than the box's processes, but protects the machine all the same.
	if can == nil || !can.rootless || can.most.Pids > 0 {
		ceilings.Pids = processCeiling()
	}
	if can != nil && can.most.Memory > 0 {
		ceilings.Memory = cgroup.MemoryCeiling(can.memory)
	}
	return ceilings.Without(spec.Limits)
}

func processCeiling() int64 {
	if !onLinux {
		return 4096 // the boxes are in a virtual machine, whose size we do not know
	}
	return cgroup.Ceilings().Pids
}

// confinementOptions hold a container to its limits and ceilings.
func (d Driver) confinementOptions(spec driver.Spec, ceilings cgroup.Limits) []string {
	options := d.limitOptions(spec.Limits.Or(ceilings))
	if d.program == Apple {
		return options
	}
	if size := spec.SharedMemorySize(cmp.Or(ceilings.Memory, cgroup.Ceilings().Memory)); size > 0 {
		options = append(options, "--shm-size", fmt.Sprint(size))
	}
	// Where this binary is the box's init, it sets this for each command and not for itself.
	if d.foreignKernel {
		options = append(options, "--oom-score-adj", "1000")
	}
	return options
}

func (d Driver) Enforceable(ctx context.Context, needed, wanted cgroup.Limits) (cgroup.Limits, error) {
	can, err := d.probe(ctx, needed)
	return cgroup.Limits{
		CPUs: min(wanted.CPUs, can.most.CPUs), Memory: min(wanted.Memory, can.most.Memory), Pids: min(wanted.Pids, can.most.Pids),
	}, err
}

// A resizer is a driver.Resizable.
type resizer struct {
	driver Driver
	ref    driver.Ref
}

func (r resizer) SetLimits(limits cgroup.Limits) error {
	ctx := context.Background()
	if _, err := r.driver.probe(ctx, limits); err != nil {
		return err
	}
	kept, found, err := readRecord(r.ref)
	if !found {
		return cmp.Or(err, driver.ErrGone)
	}
	// The recorded options no longer describe the container, so the next boot must make a new one.
	kept.Options = nil
	if err := state.WriteJSON(recordPath(r.ref), kept); err != nil {
		return err
	}
	_, err = r.driver.ask(ctx, queryTimeout, slices.Concat([]string{"update"}, r.driver.limitOptions(limits), []string{kept.Name})...)
	return err
}
