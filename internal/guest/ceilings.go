//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/cgroup"
)

// A limiter applies the ceilings on processes and memory that
// need no control group. Init itself is spared, so that the box outlives a
// command that goes too far.
type limiter struct {
	processes int64    // the ceiling, or zero
	score     *os.File // init's oom_score_adj
	ownScore  []byte
}

// newLimiter must run in the box's root, and before init stops being dumpable,
// which takes its own files in /proc away.
func newLimiter(p Limits) (*limiter, error) {
	r := &limiter{processes: p.Processes, ownScore: make([]byte, 16)}
	const path = "/proc/self/oom_score_adj"
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	r.score = os.NewFile(uintptr(fd), path)
	length, err := r.score.Read(r.ownScore)
	if err != nil {
		return nil, err
	}
	r.ownScore = r.ownScore[:length]
	return r, lowerHardLimit(p.Processes)
}

// lowerHardLimit leaves init a little more than its commands, which can raise their own limit no further.
func lowerHardLimit(processes int64) error {
	if processes == 0 {
		return nil
	}
	const initsRoom = 64
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit); err != nil {
		return err
	}
	most := min(limit.Max, uint64(processes+initsRoom))
	if err := unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most}); err != nil {
		return fmt.Errorf("set the box's ceiling on processes: %w", err)
	}
	return nil
}

// apply gives the processes that start makes the ceiling, and puts them first
// in line when the machine runs out of memory.
func (r *limiter) apply(start func()) {
	WithProcessLimit(r.processes, func() {
		// Any process may raise its score, and go back to where it was.
		_, _ = r.score.WriteString("1000")
		start()
		_, _ = r.score.Write(r.ownScore)
	})
}

// A pressure says how near a box is to the ceilings on processes. A greater one is worse.
type pressure int

const (
	belowCeilings pressure = iota
	nearOwnCeiling
	atOwnCeiling
	atSharedCeiling
)

// measurePressure tries forks, as the kernel counts no refusals for these
// ceilings. It counts in the processes that are known to have just ended.
func (r *limiter) measurePressure(ended int64) pressure {
	const nearFraction = 20
	switch {
	case canForkUnder(r.processes - r.processes/nearFraction):
		return belowCeilings
	case !canForkUnder(0):
		return atSharedCeiling
	case !canForkUnder(r.processes - ended):
		return atOwnCeiling
	}
	return nearOwnCeiling
}

// canForkUnder takes zero for init's own limit, which is above the box's.
func canForkUnder(processes int64) (can bool) {
	WithProcessLimit(processes, func() {
		_, err := syscall.ForkExec("", nil, nil)
		can = !errors.Is(err, unix.EAGAIN)
	})
	return can
}

// reserveThreads keeps init alive in a box that has used up its processes: the
// Go runtime ends a program for which it cannot make a thread.
func (r *limiter) reserveThreads(p Limits) {
	if p.HasGroups() {
		keepSpareThreads()
		return
	}
	// Here only the ceiling of all boxes together holds init, so a short run is spared the cost.
	time.AfterFunc(100*time.Millisecond, func() {
		if r.measurePressure(0) == belowCeilings {
			keepSpareThreads()
		}
	})
}

// keepSpareThreads leaves init with idle threads, and with none still to come.
func keepSpareThreads() {
	const spare = 16
	var locked, released sync.WaitGroup
	locked.Add(spare)
	for range spare {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	released.Wait()
	// The limit on processes is raised by the threads that init has when it answers.
	// But the runtime has another thread create those that a locked one asks for, so one
	// could appear later, and take a place from the commands. This call stops the
	// world, which waits for every thread that was asked for.
	runtime.ReadMemStats(new(runtime.MemStats))
}

// enterOwnGroups makes the box's control groups the root of what the calling
// thread and its children see. Init's first namespace dates from before it was moved.
func enterOwnGroups(p Limits) error {
	if !p.HasGroups() {
		return nil
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return rootfs.PrivilegeError{Err: fmt.Errorf("enter the box's control groups: %w", err)}
	}
	return nil
}

// showOwnGroups lets programs size themselves for the box. It runs on init's
// main thread, once the box's root is "/". Where the system refuses the mount,
// the limits hold all the same.
func showOwnGroups(p Limits) {
	if p.HasGroups() && enterOwnGroups(p) == nil {
		_ = cgroup.Show()
	}
}

var processLimitMutex sync.Mutex

// WithProcessLimit lowers this process's RLIMIT_NPROC for the children that
// start makes. Go offers no way to set it between fork and exec.
func WithProcessLimit(processes int64, start func()) {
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
