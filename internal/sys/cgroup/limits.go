// Package cgroup holds a box to limits on processor time, memory and
// processes, with either version of the kernel's control groups.
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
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

// unenforceable says why this user cannot set the limits on this machine.
func unenforceable(format string, args ...any) error {
	return fmt.Errorf("resource limits cannot be enforced: "+format, args...)
}

// Or fills in the limits that l lacks.
func (l Limits) Or(other Limits) Limits {
	return Limits{cmp.Or(l.CPUs, other.CPUs), cmp.Or(l.Memory, other.Memory), cmp.Or(l.Pids, other.Pids)}
}

// Without drops the limits that other has.
func (l Limits) Without(other Limits) Limits {
	if other.CPUs > 0 {
		l.CPUs = 0
	}
	if other.Memory > 0 {
		l.Memory = 0
	}
	if other.Pids > 0 {
		l.Pids = 0
	}
	return l
}

// Spelled holds limits as people write them. Empty is no limit.
type Spelled struct {
	CPUs   string `json:"cpus"`
	Memory string `json:"memory"`
	Pids   string `json:"pidsLimit"`
}

// Parse reads the limits that are given.
func (s Spelled) Parse() (l Limits, err error) {
	var failures [3]error
	if s.CPUs != "" {
		l.CPUs, failures[0] = ParseCPUs(s.CPUs)
	}
	if s.Memory != "" {
		l.Memory, failures[1] = ParseMemory(s.Memory)
	}
	if s.Pids != "" {
		l.Pids, failures[2] = ParsePids(s.Pids)
	}
	return l, errors.Join(failures[:]...)
}

// Spell is the inverse of Parse.
func (l Limits) Spell() (s Spelled) {
	if l.CPUs > 0 {
		s.CPUs = strconv.FormatFloat(l.CPUs, 'f', -1, 64)
	}
	if size, units := l.Memory, []string{"", "k", "m", "g"}; size > 0 {
		for ; size%1024 == 0 && len(units) > 1; units = units[1:] {
			size /= 1024
		}
		s.Memory = strconv.FormatInt(size, 10) + units[0]
	}
	if l.Pids > 0 {
		s.Pids = strconv.FormatInt(l.Pids, 10)
	}
	return s
}

// LimitsFromEnv reads the variables PREFIX_CPUS, PREFIX_MEMORY and PREFIX_PIDS.
func LimitsFromEnv(prefix string) (Limits, error) {
	limits, err := Spelled{os.Getenv(prefix + "_CPUS"), os.Getenv(prefix + "_MEMORY"), os.Getenv(prefix + "_PIDS")}.Parse()
	if err != nil {
		err = fmt.Errorf("%s_CPUS, _MEMORY or _PIDS: %w", prefix, err)
	}
	return limits, err
}
