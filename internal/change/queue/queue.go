// Package queue decides which of several pieces of work can land together. Each is
// merged on top of those before it that pass, and is checked on exactly that result.
package queue

import (
	"context"
	"sync"
)

// An Entry is one piece of work.
type Entry interface {
	// Merge returns the commit that landing the work on another would give. It moves no branch.
	// It may be called again with another commit, and never for two entries at once.
	Merge(ctx context.Context, onto string) (result string, err error)
	// Check fails if a result of Merge must not land. Checks run side by side,
	// and ctx ends when the result is no longer wanted.
	Check(ctx context.Context, result string) error
}

// An Outcome has the commit that an entry lands as, or the reason why it is left out.
type Outcome struct {
	// Onto is the base, or the Result of the last entry before this one that passed.
	Onto, Result string
	Err          error
}

// Run returns an outcome for each entry. It runs up to atOnce checks, betting that the
// earlier ones pass. The outcomes are the same as if each had waited for those before it.
func Run(ctx context.Context, base string, entries []Entry, atOnce int) []Outcome {
	var outcomes []Outcome
	for len(outcomes) < len(entries) {
		for _, outcome := range untilFailedCheck(ctx, base, entries[len(outcomes):], atOnce) {
			outcomes = append(outcomes, outcome)
			if outcome.Err == nil {
				base = outcome.Result
			}
		}
	}
	return outcomes
}

// A bet is an entry's outcome if all the checks before it pass.
type bet struct {
	Outcome
	// checked is nil for an entry that cannot be merged.
	checked chan error
}

// untilFailedCheck stops after the first check that fails, since all later bets were on it.
func untilFailedCheck(ctx context.Context, onto string, entries []Entry, atOnce int) (outcomes []Outcome) {
	var checks sync.WaitGroup
	defer checks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var bets []bet
	for len(outcomes) < len(entries) {
		for len(bets) < min(len(entries), len(outcomes)+max(atOnce, 1)) {
			next := place(ctx, entries[len(bets)], onto, &checks)
			bets = append(bets, next)
			if next.Err == nil {
				onto = next.Result
			}
		}
		oldest := bets[len(outcomes)]
		if oldest.checked != nil {
			if oldest.Err = <-oldest.checked; oldest.Err != nil {
				return append(outcomes, oldest.Outcome)
			}
		}
		outcomes = append(outcomes, oldest.Outcome)
	}
	return outcomes
}

// place merges an entry, and starts its check.
func place(ctx context.Context, entry Entry, onto string, checks *sync.WaitGroup) bet {
	result, err := entry.Merge(ctx, onto)
	placed := bet{Outcome: Outcome{Onto: onto, Result: result, Err: err}}
	if err == nil {
		checked := make(chan error, 1)
		checks.Go(func() { checked <- entry.Check(ctx, result) })
		placed.checked = checked
	}
	return placed
}
