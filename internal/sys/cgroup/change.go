package cgroup

import (
	"errors"
	"fmt"
	"strings"

	"paddock/internal/sys/state"
)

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
		undoErr := old.limitAgain()
		return errors.Join(unenforceable("%v", err), undoErr)
	}
	return nil
}

// limitAgain may take two rounds: version 1 keeps the limit on memory below
// that on memory and swap, so the order depends on which way they move.
func (g group) limitAgain() error {
	if g.limit() != nil {
		if err := g.limit(); err != nil {
			return err
		}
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
