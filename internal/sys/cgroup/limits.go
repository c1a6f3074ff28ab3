// Package cgroup holds a box to limits on processor time, memory and
// processes, with either version of the kernel's control groups.
package cgroup

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/docker/go-units"
)

const (
	// A box's init needs some of its memory, and the kernel takes no shorter slice of time.
	leastMemory = 16 << 20
	leastCPUs   = 0.01
	mostMemory  = 1 << 50
	mostCPUs    = 1 << 16
	mostPids    = 1<<22 - 1024
)

// Limits are the most that a box may use. Zero is no limit.
type Limits struct {
	CPUs   float64 `json:"cpus,omitempty"`
	Memory int64   `json:"memory,omitempty"` // bytes, with no swap beyond them
	Pids   int64   `json:"pids,omitempty"`   // processes and threads
}

// IsZero reports whether nothing is limited.
func (l Limits) IsZero() bool { return l == Limits{} }

// ParseCPUs reads a number of processors, such as 2 or 0.5.
func ParseCPUs(text string) (float64, error) {
	cpus, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if inRange := cpus >= leastCPUs && cpus <= mostCPUs; err != nil || !inRange {
		return 0, fmt.Errorf("cpus must be a number from %g up, such as 2 or 0.5, not %q", leastCPUs, text)
	}
	return cpus, nil
}

// ParseMemory reads a size such as 512m, 4g or 4Gi. Each unit is 1024 of the last.
func ParseMemory(text string) (int64, error) {
	size := strings.TrimSpace(text)
	if strings.HasSuffix(size, "i") {
		size += "B"
	}
	bytes, err := units.RAMInBytes(size)
	if err != nil || bytes < leastMemory || bytes > mostMemory {
		return 0, fmt.Errorf("memory must be a size from 16m up, such as 512m or 4g, not %q", text)
	}
	return bytes, nil
}

// ParsePids reads a number of processes.
func ParsePids(text string) (int64, error) {
	pids, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || pids < 1 || pids > mostPids {
		return 0, fmt.Errorf("pids must be a whole number from 1 to %d, not %q", mostPids, text)
	}
	return pids, nil
}

// Size spells a number of bytes for a person.
func Size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// The controllers, by the kernel's names.
const (
	cpu        = "cpu"
	memory     = "memory"
	pids       = "pids"
	accounting = "cpuacct" // version 1 only; it measures and does not limit
)

func (l Limits) controllers() (names []string) {
	if l.CPUs > 0 {
		names = append(names, cpu)
	}
	if l.Memory > 0 {
		names = append(names, memory)
	}
	if l.Pids > 0 {
		names = append(names, pids)
	}
	return names
}

// ErrUnenforceable means that this user cannot set the limits on this machine.
var ErrUnenforceable = errors.New("resource limits cannot be enforced")

func unenforceable(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnenforceable, fmt.Sprintf(format, args...))
}
