package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// period is the span, in microseconds, over which processor time is shared out.
const period = 100_000

// A group is the record of a box's control groups.
type group struct {
	Version state.Version     `json:"version"`
	Limits  Limits            `json:"limits"`
	Unified bool              `json:"unified"`
	Dirs    map[string]string `json:"dirs"` // by controller
	// Defaults are those of the limits that nobody asked for.
	Defaults Limits `json:"defaults,omitzero"`
	// Reserved are the threads of the box's init, which do not count against its limit.
	Reserved int64 `json:"reserved"`
}

// A Request asks for the groups of one box.
type Request struct {
	Record string // a file, for LimitProcesses, Measure, Change and Remove
	PID    int    // of a process that has no children yet
	Given  Limits
	// Ceilings apply in place of the limits that are not given, where they can be enforced.
	Ceilings Limits
	// Stays says that the box should outlive a logout.
	Stays bool
}

// Apply puts a process, and so all that it starts, under limits. It returns the
// ceilings that are in force. The limit on processes holds only after LimitProcesses.
func Apply(ctx context.Context, r Request) (defaults Limits, err error) {
	defaults = Enforceable(r.Ceilings.Without(r.Given))
	g := group{Limits: r.Given.Or(defaults), Defaults: defaults}
	// With version 2 the groups are made in a scope, which outlives a logout too.
	if r.Stays && (g.Limits.IsZero() || !IsUnified()) {
		_ = OutliveLogout(ctx, r.PID) // a manager that fails is no reason to have no box
	}
	if g.Limits.IsZero() {
		return Limits{}, nil
	}
	err = g.create(ctx, r.Record, r.PID)
	if err == nil || !r.Given.IsZero() || ctx.Err() != nil {
		return defaults, err
	}
	// The ceilings cannot be enforced after all. The record stays for Remove.
	g.Limits, g.Defaults = Limits{}, Limits{}
	return Limits{}, state.WriteJSONUnsynced(r.Record, g)
}

func newName() string { return "paddock-" + rand.Text() }

func (g *group) create(ctx context.Context, record string, pid int) error {
	controllers := g.Limits.controllers()
	g.Unified, g.Dirs = IsUnified(), map[string]string{}
	parents, err := findParents(controllers, g.Unified)
	if err != nil {
		return err
	}
	name := newName()
	if parents == nil {
		// Systemd rewrites the scope's own settings when it reloads, so ours go one level down.
		scope, err := startScope(ctx, name, pid)
		if err != nil {
			return err
		}
		name, parents = "box", sameFolder(controllers, scope)
	}
	for controller, parent := range parents {
		g.Dirs[controller] = filepath.Join(parent, name)
	}
	if err := state.WriteJSONUnsynced(record, *g); err != nil {
		return err
	}
	if err = g.enter(pid); err == nil {
		err = g.limit()
	}
	if err != nil {
		return unenforceable("%v", err)
	}
	return nil
}

// LimitProcesses limits the processes of a box that has booted. The threads that it has
// by then are Paddock's own, and come on top of the limit.
func LimitProcesses(record string) error {
	g, err := load(record)
	if err != nil || g.Limits.Pids == 0 {
		return err
	}
	g.Reserved = read(g.Dirs[pids], "pids.current", "")
	if err := g.limitPids(); err != nil {
		return unenforceable("%v", err)
	}
	return state.WriteJSONUnsynced(record, g)
}

func (g group) dirs() []string { return slices.Compact(slices.Sorted(maps.Values(g.Dirs))) }

func (g group) enter(pid int) error {
	for _, dir := range g.dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if err := write(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	if !g.Unified {
		return nil
	}
	// Only now: a group that holds a process cannot hand controllers down.
	for controller, dir := range g.Dirs {
		if err := write(filepath.Dir(dir), "cgroup.subtree_control", "+"+controller); err != nil {
			return err
		}
	}
	return nil
}

// limit sets the limits on processor time and memory.
func (g group) limit() (failures error) {
	set := func(controller, file, value string) {
		if dir, limited := g.Dirs[controller]; limited {
			err := write(dir, file, value)
			failures = errors.Join(failures, err)
		}
	}
	quota, bytes := strconv.Itoa(int(g.Limits.CPUs*period)), strconv.FormatInt(g.Limits.Memory, 10)
	swapFile, swap := "memory.swap.max", "0"
	if g.Unified {
		set(cpu, "cpu.max", fmt.Sprint(quota, " ", period))
		set(memory, "memory.max", bytes)
	} else {
		set(cpu, "cpu.cfs_period_us", strconv.Itoa(period))
		// The kernel turns down a quota above that of a group further up, which then holds.
		if dir, limited := g.Dirs[cpu]; limited && errors.Is(write(dir, "cpu.cfs_quota_us", quota), unix.EINVAL) {
			quota = "-1"
		}
		set(cpu, "cpu.cfs_quota_us", quota)
		set(memory, "memory.limit_in_bytes", bytes)
		swapFile, swap = "memory.memsw.limit_in_bytes", bytes
		if !filetree.Exists(filepath.Join(g.Dirs[memory], swapFile)) {
			swapFile, swap = "memory.swappiness", "0"
		}
	}
	if filetree.Exists(filepath.Join(g.Dirs[memory], swapFile)) { // a kernel without swap has none
		set(memory, swapFile, swap)
	}
	return failures
}

func (g group) limitPids() error {
	if dir, limited := g.Dirs[pids]; limited {
		return write(dir, "pids.max", strconv.FormatInt(g.Limits.Pids+g.Reserved, 10))
	}
	return nil
}

// Usage is what a box uses of the things that are limited.
type Usage struct {
	Limits     Limits  `json:"limits"`
	Defaults   Limits  `json:"defaults,omitzero"` // those of the limits that nobody asked for
	CPUSeconds float64 `json:"cpuSeconds"`        // since boot
	Memory     int64   `json:"memory"`
	Pids       int64   `json:"pids"`
	// MemoryKills counts the processes that the memory limit has killed, and
	// PidRefusals those that could not start.
	MemoryKills int64 `json:"memoryKills"`
	PidRefusals int64 `json:"pidRefusals"`
}

// Measure reads a box's use. Without a record it has no limits, and the result is zero.
func Measure(record string) (Usage, error) {
	g, err := load(record)
	u := Usage{
		Limits:      g.Limits,
		Defaults:    g.Defaults,
		Pids:        max(0, read(g.Dirs[pids], "pids.current", "")-g.Reserved),
		PidRefusals: read(g.Dirs[pids], "pids.events", "max"),
	}
	if g.Unified {
		u.CPUSeconds = float64(read(g.Dirs[cpu], "cpu.stat", "usage_usec")) / 1e6
		u.Memory, u.MemoryKills = read(g.Dirs[memory], "memory.current", ""), read(g.Dirs[memory], "memory.events", "oom_kill")
	} else {
		u.CPUSeconds = float64(read(g.Dirs[accounting], "cpuacct.usage", "")) / 1e9
		u.Memory, u.MemoryKills = read(g.Dirs[memory], "memory.usage_in_bytes", ""), read(g.Dirs[memory], "memory.oom_control", "oom_kill")
	}
	return u, err
}

func load(record string) (group, error) {
	g, err := state.ReadJSON[group](record)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return g, err
}

// Remove deletes the groups of a box whose processes have ended, if it has any.
func Remove(record string) error {
	g, err := load(record)
	if err == nil && g.Version == 0 {
		return nil
	}
	// A damaged record, as after a power cut, names nothing that still exists.
	for _, dir := range g.dirs() {
		err := unix.Rmdir(dir)
		// The kernel may still be letting go of the last thread.
		for start := time.Now(); errors.Is(err, unix.EBUSY) && time.Since(start) < 5*time.Second; err = unix.Rmdir(dir) {
			time.Sleep(time.Millisecond)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "remove the control group", Path: dir, Err: err}
		}
	}
	if err := os.Remove(record); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
