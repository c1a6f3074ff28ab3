package queue

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"
)

var errConflict, errFailed = errors.New("conflict"), errors.New("failed")

// A letter is work that adds itself to a commit, which is a text. It
// conflicts with some letters, and fails its check together with others.
type letter struct {
	name, conflicts, fails string
	running, most          *atomic.Int32
}

func (l letter) Merge(_ context.Context, onto string) (string, error) {
	if strings.ContainsAny(onto, l.conflicts) {
		return "", errConflict
	}
	return onto + l.name, nil
}

func (l letter) Check(_ context.Context, result string) error {
	if now := l.running.Add(1); now > l.most.Load() {
		l.most.Store(now)
	}
	defer l.running.Add(-1)
	if strings.ContainsAny(result, l.fails) {
		return errFailed
	}
	return nil
}

func TestBettingChangesNoOutcome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var running, most atomic.Int32
		some := rapid.StringMatching(`[a-h]{0,2}`)
		var entries []Entry
		var want []Outcome
		onto := "."
		for _, name := range "abcdefgh"[:rapid.IntRange(0, 8).Draw(t, "count")] {
			entry := letter{string(name), some.Draw(t, "conflicts"), some.Draw(t, "fails"), &running, &most}
			entries = append(entries, entry)
			outcome := Outcome{Onto: onto}
			if outcome.Result, outcome.Err = entry.Merge(t.Context(), onto); outcome.Err == nil {
				outcome.Err = entry.Check(t.Context(), outcome.Result)
			}
			if want = append(want, outcome); outcome.Err == nil {
				onto = outcome.Result
			}
		}
		atOnce := rapid.Int32Range(1, 5).Draw(t, "atOnce")
		if got := Run(t.Context(), ".", entries, int(atOnce)); !slices.Equal(got, want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
		if most.Load() > atOnce || running.Load() != 0 {
			t.Fatalf("%d checks ran at once, and %d still run", most.Load(), running.Load())
		}
	})
}
