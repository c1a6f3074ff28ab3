package warm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The rules by which states that nothing holds go by themselves.
const (
	// keptPerLine allows for going back and forth between two branches.
	keptPerLine   = 2
	longestUnused = 14 * 24 * time.Hour
	sweepEvery    = 24 * time.Hour
)

// A Listed state has the time of its last use, and the nodes that hold it.
type Listed struct {
	Record
	Used    time.Time
	Holders []string
	// unreadable marks one with no record, or with that of a later release.
	unreadable error
}

// List returns the states by line, the last used first. It changes nothing.
func (s Store) List() []Listed {
	holders, _ := s.holders() // a prune says what is wrong
	return slices.DeleteFunc(s.list(holders), func(l Listed) bool { return l.unreadable != nil })
}

func (s Store) list(holders map[string][]string) []Listed {
	var all []Listed
	for _, id := range s.ids() {
		info, err := os.Stat(s.path(statesName, id))
		if err != nil {
			continue
		}
		listed := Listed{Used: info.ModTime(), Holders: holders[id]}
		listed.Record, listed.unreadable = s.read(id)
		listed.ID = id
		all = append(all, listed)
	}
	slices.SortFunc(all, func(a, b Listed) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Recipe, b.Recipe), b.Used.Compare(a.Used), b.Created.Compare(a.Created))
	})
	return all
}

// holders names the nodes that hold each state. It also fails for a hold that it cannot read: any state may be in that.
func (s Store) holders() (map[string][]string, error) {
	found := map[string][]string{}
	var failures error
	for _, place := range s.Holders {
		nodes, err := os.ReadDir(place.Nodes)
		if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
		for _, node := range nodes {
			held, err := state.ReadJSON[hold](filepath.Join(place.Nodes, node.Name(), place.Sub, holdName))
			if err == nil {
				found[held.State] = append(found[held.State], node.Name())
			} else if !filetree.Absent(err) {
				failures = errors.Join(failures, fmt.Errorf("cannot tell which warm state %s uses, so remove it first: %w", node.Name(), err))
			}
		}
	}
	return found, failures
}

// Prune removes every state that is not in use. With dry it only says which those are.
func (s Store) Prune(dry bool) (removed, kept []Listed, err error) {
	return s.removeIf(dry, func(Listed) bool { return true })
}

// sweepIfDue costs one look at a file on all but one use in a day.
func (s Store) sweepIfDue() {
	if info, err := os.Stat(s.path(sweptName)); err != nil || time.Since(info.ModTime()).Abs() > sweepEvery {
		s.sweep()
	}
}

// sweep removes the old states. What it cannot remove only takes space, until the next sweep or a prune.
func (s Store) sweep() {
	_ = os.WriteFile(s.path(sweptName), nil, state.FileMode)
	seen, keptOf := map[string]bool{}, map[Line]int{}
	_, _, _ = s.removeIf(false, func(l Listed) bool {
		// A state that was made afresh takes the place of its like.
		like := keyOf(l.ID) + l.Commit
		if l.Private || l.unreadable != nil || seen[like] {
			return true
		}
		seen[like] = true
		keptOf[l.Line]++
		return keptOf[l.Line] > keptPerLine || time.Since(l.Used) > longestUnused
	})
}

// removeIf asks about each state in the order of List, and removes those chosen that are not in use.
func (s Store) removeIf(dry bool, chosen func(Listed) bool) (removed, kept []Listed, err error) {
	if !filetree.Exists(s.Dir) {
		return nil, nil, nil
	}
	var bin *state.Scratch
	if !dry {
		if bin, err = s.newScratch(); err != nil {
			return nil, nil, err
		}
		// The slow part comes last, when the states' locks are free again.
		defer bin.Close()
		s.clearLocks()
	}
	// The locks come before the look at the holds, as a command writes a hold while it has the state open.
	all, locked := s.list(nil), map[string]bool{}
	for _, l := range all {
		if !chosen(l) || errors.Is(l.unreadable, state.ErrNewer) {
			continue
		}
		if lock, err := state.TryLockDir(s.path(statesName, l.ID)); err == nil {
			defer lock.Unlock()
			locked[l.ID] = true
		}
	}
	holders, err := s.holders()
	if err != nil {
		return nil, nil, err
	}
	for _, l := range all {
		if l.Holders = holders[l.ID]; !locked[l.ID] || len(l.Holders) > 0 {
			kept = append(kept, l)
			continue
		}
		if !dry {
			if err := os.Rename(s.path(statesName, l.ID), filepath.Join(bin.Dir, l.ID)); err != nil {
				return removed, kept, err
			}
			s.forget(filepath.Join(bin.Dir, l.ID))
		}
		removed = append(removed, l)
	}
	if dry || len(removed) == 0 {
		return removed, kept, nil
	}
	// After a power cut, no state may be back with some of its files gone.
	return removed, kept, state.SyncDir(s.path(statesName))
}

// clearLocks deletes the files of the keys that nobody is making.
func (s Store) clearLocks() {
	entries, _ := os.ReadDir(s.path(makingName))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), failedSuffix) {
			continue
		}
		path := s.path(makingName, entry.Name())
		if lock, err := state.TryLockFile(path); err == nil {
			_ = os.Remove(path + failedSuffix)
			_ = os.Remove(path)
			lock.Unlock()
		}
	}
}
