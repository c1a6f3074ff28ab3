//go:build linux

package guest

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/mediator"
	"paddock/internal/sys/cgroup"
)

const watchInterval = 50 * time.Millisecond

// A ceilingWatch follows one command, to name the ceilings that it met. All that
// a program says of those is "Killed", or that a fork or a write failed.
type ceilingWatch struct {
	limiter *limiter
	// named are the limits of control groups that are init's to tell about.
	named  cgroup.Limits
	limits Limits
	ticker *time.Ticker // the caller calls look at each tick, and stops it

	memoryKills, pidRefusals, machineKills int64 // at the start
	looked                                 bool
	pressure                               pressure // the worst so far
	newestPID                              string
}

// watchCeilings leaves the limits that were given to a caller who waits for the
// command, as that one knows where they are set.
func (s *server) watchCeilings(detached bool) *ceilingWatch {
	limits := s.config.Limits
	w := &ceilingWatch{limiter: s.limiter, named: limits.Defaults, limits: limits, ticker: time.NewTicker(watchInterval)}
	if detached {
		w.named = limits.Given.Or(limits.Defaults)
	}
	if !w.named.IsZero() {
		w.memoryKills, w.pidRefusals = cgroup.OwnEvents()
	}
	return w
}

func (w *ceilingWatch) look() {
	if !w.looked {
		w.looked, w.machineKills = true, cgroup.MachineMemoryKills()
	}
	w.checkProcesses(0)
}

func (w *ceilingWatch) checkProcesses(ended int64) {
	switch {
	case w.pressure >= atOwnCeiling:
		w.ticker.Stop()
	case ended == 0 && newestPID() == w.newestPID:
		w.ticker.Reset(10 * watchInterval) // nothing has started, so there is no hurry
	case w.limits.Given.Pids > 0:
		w.ticker.Stop() // a trial would take one of the box's places
	default:
		w.pressure = max(w.pressure, w.limiter.measurePressure(ended))
		w.newestPID = newestPID()
		w.ticker.Reset(watchInterval)
	}
}

// newestPID is the ID that was last given out in the box.
func newestPID() string {
	load, _ := os.ReadFile("/proc/loadavg")
	return string(load[bytes.LastIndexByte(load, ' ')+1:])
}

// finish returns a line for each ceiling that the command met.
func (w *ceilingWatch) finish(status int) (notes string) {
	if status == 0 && !w.looked && w.named.IsZero() {
		return "" // a short run that went well pays for none of this
	}
	note := func(line string) { notes += mediator.NotePrefix + line + "\n" }
	var memoryKills, pidRefusals int64
	if !w.named.IsZero() {
		memoryKills, pidRefusals = cgroup.OwnEvents()
	}
	killed := status == 128+int(syscall.SIGKILL)
	if w.named.Memory > 0 && memoryKills > w.memoryKills {
		note(fmt.Sprintf("a process was killed for want of memory; the box's memory limit is %s: to change it, set memory under resources",
			cgroup.Size(w.named.Memory)))
	} else if killed && w.looked && w.limits.Given.Or(w.limits.Defaults).Memory == 0 && cgroup.MachineMemoryKills() > w.machineKills {
		note("the machine ran out of memory, and the processes of boxes are the first that the kernel kills")
	}
	w.checkProcesses(1) // the command had a place too
	if w.named.Pids > 0 && pidRefusals > w.pidRefusals {
		note(describeProcessLimit("met", w.named.Pids))
	} else if w.pressure >= atOwnCeiling || w.pressure == nearOwnCeiling && status != 0 {
		// A program that fails at the ceiling may free many places before init looks.
		note(w.describePressure())
	}
	var shm unix.Statfs_t
	if unix.Statfs("/dev/shm", &shm) == nil && shm.Blocks > 0 && (shm.Bavail == 0 || shm.Ffree == 0) {
		note(fmt.Sprintf("the box's /dev/shm is full, at its limit of %s and %d files: delete some, or use /tmp",
			cgroup.Size(int64(shm.Blocks)*shm.Bsize), shm.Files))
	}
	return notes
}

func (w *ceilingWatch) describePressure() string {
	switch w.pressure {
	case nearOwnCeiling:
		return describeProcessLimit("came near", w.limits.Processes)
	case atOwnCeiling:
		return describeProcessLimit("met", w.limits.Processes)
	}
	return "your boxes together met their limit on processes and threads, which leaves you a quarter of those that you may run: " +
		"end some, or remove a box"
}

func describeProcessLimit(verb string, limit int64) string {
	return fmt.Sprintf("the box %s its limit of %d processes and threads: to change it, set pids under resources", verb, limit)
}
