package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"paddock/internal/sys/state"
)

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

// Enforceable returns those of the limits that this user can set here, lowered
// to the ceilings. It is for built-in defaults: a limit that someone asked for
// goes to Check.
func Enforceable(limits Limits) (kept Limits) {
	if managerShortensLife() {
		return Limits{}
	}
	limits = limits.Capped()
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

// Change moves the given limits of a running box, all of them or none.
func Change(record string, limits Limits) error {
	old, err := load(record)
	if err != nil {
		return err
	}
	for _, controller := range limits.controllers() {
		if old.Dirs[controller] == "" {
			return unenforceable("the box was started without a %s limit; stop it first", controller)
		}
	}
	// Version 2 would kill processes to get under the limit.
	if used := old.unreclaimable(); limits.Memory > 0 && limits.Memory <= used {
		return fmt.Errorf("the box uses %s of memory, more than the new limit: end some of its work first", Size(used))
	}
	changed := old
	changed.Limits = limits.Or(old.Limits)
	changed.Defaults = old.Defaults.Without(limits)
	if err = changed.limitAgain(); err == nil {
		err = state.WriteJSONUnsynced(record, changed)
	}
	if err != nil {
		return errors.Join(unenforceable("%v", err), old.limitAgain())
	}
	return nil
}

// limitAgain may take two rounds: version 1 keeps the limit on memory below
// that on memory and swap, so the order depends on which way they move.
func (g group) limitAgain() error {
	if g.limit() == nil {
		return g.limitPids()
	}
	if err := g.limit(); err != nil {
		return err
	}
	return g.limitPids()
}

func (g group) unreclaimable() (bytes int64) {
	keys := "total_rss total_shmem"
	if g.Unified {
		keys = "anon shmem"
	}
	for key := range strings.FieldsSeq(keys) {
		bytes += read(g.Dirs[memory], "memory.stat", key)
	}
	return bytes
}
