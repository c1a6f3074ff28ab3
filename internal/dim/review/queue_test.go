package review_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"paddock/internal/change"
	"paddock/internal/dim/review"
	. "paddock/test/dimproject"
)

// approved opens and approves a review of a new branch, and returns its number.
func (w *world) approved(branch string, files Files) int {
	w.Helper()
	head := w.push(branch, files)
	r, err := w.propose(review.Proposal{Branch: branch})
	w.Check(err)
	_, err = w.reviews.Approve(w.Context(), review.Request{ID: r.ID, Commit: head})
	w.Check(err)
	return r.Number
}

// mergeAll returns the states that the reviews end in.
func (w *world) mergeAll(ctx context.Context, squash bool, numbers ...int) string {
	outcomes, err := w.reviews.MergeAll(ctx, review.Queue{Request: review.Request{ID: w.id, Squash: squash}, Numbers: numbers}, func(string) {})
	if err != nil {
		return err.Error()
	}
	var states []string
	for _, outcome := range outcomes {
		states = append(states, string(outcome.State))
	}
	return strings.Join(states, " ")
}

func TestQueueChecksAgainWhenAReviewAheadDropsOut(t *testing.T) {
	w := newWorld(t)
	a, b := w.approved("a", Files{"a": "x"}), w.approved("b", Files{"b": "x"})
	base := w.Tip(mainRef)
	var targets []string
	w.ci.await = func(r review.Review, target string) []review.Check {
		if r.Number == b {
			targets = append(targets, target)
			_, _ = w.reviews.Reject(w.Context(), review.Request{ID: review.ID{Project: "acme", Number: a}})
		}
		return nil
	}
	Equal(t, w.mergeAll(w.Context(), false, a, b), "rejected merged")
	Equal(t, fmt.Sprint(targets), fmt.Sprint([]string{w.Tip("refs/heads/a"), base}))
	Equal(t, w.Git("ls-tree", "--name-only", "main"), "README\nb")
}

func TestCommitApprovedDuringTheCheckIsNotMerged(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	w.ci.await = func(review.Review, string) []review.Check {
		_ = w.approve(w.push("topic", Files{"late": "x"}))
		return nil
	}
	w.cannotMerge(review.Request{}, "it has moved")
}

func TestInterruptedQueueLandsNothing(t *testing.T) {
	w := newWorld(t)
	a, b := w.approved("a", Files{"a": "x"}), w.approved("b", Files{"b": "x"})
	ctx, interrupt := context.WithCancel(w.Context())
	defer interrupt()
	w.ci.await = func(r review.Review, _ string) []review.Check {
		if r.Number == b {
			interrupt()
		}
		return nil
	}
	Equal(t, w.mergeAll(ctx, false, a, b), "approved approved")
}

// Each review adds a file, and a tree fails if it has both files of a pair.
func TestMergesAtOnceLandOnlyTreesThatPassed(t *testing.T) {
	const pairs = 3
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
			commands := make([][]int, 3)
			for _, i := range random.Perm(2 * pairs) {
				name, command := fmt.Sprintf("pair%d-%d", i/2, i%2), random.IntN(len(commands))
				commands[command] = append(commands[command], w.approved(name, Files{name: "x"}))
			}
			var passed sync.Map
			w.ci.await = func(r review.Review, target string) []review.Check {
				local := w.Host.Local(w.Repo)
				m, err := change.TryMerge(w.Context(), local, change.Proposal{Base: target, Head: r.Head})
				files, _ := local.Run(w.Context(), "ls-tree", "--name-only", m.Tree)
				if pair, _, _ := strings.Cut(r.Branch, "-"); err != nil || strings.Count(files, pair) == 2 {
					return []review.Check{{Status: review.Failed}}
				}
				passed.Store(m.Tree, true)
				return nil
			}
			var all sync.WaitGroup
			for _, numbers := range commands {
				squash := random.IntN(2) == 0
				all.Go(func() { w.mergeAll(w.Context(), squash, numbers...) })
			}
			all.Wait()
			Equal(t, len(w.ci.pushed), pairs)
			for _, push := range w.ci.pushed {
				_, found := passed.Load(w.Git("rev-parse", push.Updates[0].New+"^{tree}"))
				Equal(t, found, true)
			}
		})
	}
}
