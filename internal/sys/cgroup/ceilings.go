package cgroup

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// More runnable processes than this would starve the user of processor time.
	highestPidCeiling = 8192
	// Below this, a box's init alone would come close.
	lowestPidCeiling = 64
	unbounded        = math.MaxInt64 / 4
)

// Ceilings returns the limits of a box that was given none. They leave its
// user room. Memory is zero where the machine's is unknown.
func Ceilings() Limits {
	own, _ := groupsOf("self")
	processes := int64(unbounded)
	for _, bound := range processBounds(own) {
		processes = min(processes, bound.most)
	}
	perBox := processes / 2
	// The kernel holds root to no total (see UserProcessCeiling), so each of its boxes gets less.
	if os.Geteuid() == 0 {
		perBox = processes / 4
	}
	return Limits{
		Pids:   min(max(perBox, lowestPidCeiling), highestPidCeiling),
		Memory: MemoryCeiling(usableMemory(own)),
	}
}

// MemoryCeiling is the most that a box may take of a machine with this much.
func MemoryCeiling(bytes int64) int64 {
	const mebibyte = 1 << 20
	return bytes / 4 * 3 / mebibyte * mebibyte
}

// UserProcessCeiling is the number of this user's processes and threads, in
// boxes and outside them, above which no box may start another.
func UserProcessCeiling() int64 {
	own, _ := groupsOf("self")
	ceiling := int64(unbounded)
	for _, bound := range processBounds(own) {
		ceiling = min(ceiling, bound.uncounted()+bound.most*3/4)
	}
	return ceiling
}

// A processBound is one of the system's limits on this user's processes and threads.
type processBound struct {
	most int64
	// partial is the control group that sets it, if the user may have processes outside that.
	partial string
}

// uncounted is the most processes of the user's that the bound may not see.
func (b processBound) uncounted() int64 {
	if b.partial == "" {
		return 0
	}
	text, _ := os.ReadFile("/proc/loadavg")
	_, afterSlash, _ := strings.Cut(string(text), "/")
	var onMachine int64
	_, _ = fmt.Sscan(afterSlash, &onMachine)
	return max(0, onMachine-read(b.partial, "pids.current", ""))
}

func processBounds(own map[string]string) (bounds []processBound) {
	add := func(most int64, partial string) {
		if most > 0 && most < unbounded {
			bounds = append(bounds, processBound{most, partial})
		}
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil {
		add(int64(limit.Cur), "")
	}
	add(read("/proc/sys/kernel", "pid_max", ""), "")
	add(read("/proc/sys/kernel", "threads-max", ""), "")
	for _, dir := range ancestry(own, pids) {
		if filepath.Base(dir) == userSlice() {
			add(read(dir, "pids.max", ""), "")
		} else {
			add(read(dir, "pids.max", ""), dir)
		}
	}
	return bounds
}

// usableMemory is the machine's, or less if a group above this process says so.
func usableMemory(own map[string]string) int64 {
	usable := read("/proc", "meminfo", "MemTotal:") << 10
	file := "memory.max"
	if _, version1 := own[memory]; version1 {
		file = "memory.limit_in_bytes"
	}
	for _, dir := range ancestry(own, memory) {
		if limit := read(dir, file, ""); limit > 0 {
			usable = min(usable, limit)
		}
	}
	return usable
}

// ancestry lists the folders of a process's group and of those above it.
func ancestry(groups map[string]string, controller string) (dirs []string) {
	top, path := root, groups[""]
	if own, version1 := groups[controller]; version1 {
		top, path = filepath.Join(root, controller), own
	}
	for dir := filepath.Join(top, path); strings.HasPrefix(dir, top); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// Enforceable returns those of the limits that this user can set here, lowered
// to the ceilings. It is for built-in defaults: a limit that someone asked for
// goes to Check.
func Enforceable(limits Limits) (kept Limits) {
	if managerShortensLife() {
		return Limits{}
	}
	ceilings := Ceilings()
	limits.Pids = min(limits.Pids, ceilings.Pids)
	if ceilings.Memory > 0 {
		limits.Memory = min(limits.Memory, ceilings.Memory)
	}
	if Check(limits) == nil {
		return limits
	}
	for _, one := range []Limits{{CPUs: limits.CPUs}, {Memory: limits.Memory}, {Pids: limits.Pids}} {
		if Check(one) == nil {
			kept = kept.Or(one)
		}
	}
	return kept
}
