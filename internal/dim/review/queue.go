package review

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/change/queue"
	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
)

// mergeAttempts bounds the retries when pushes keep moving an unprotected target.
const mergeAttempts = 5

var (
	errBranchMoved = errors.New("a branch kept moving during the merge: try again")
	errStopping    = errors.New("the controller stopped before the merge: try again")
)

// A Queue asks for reviews of one project to be merged, in order.
type Queue struct {
	// Request holds for each of them. Its own Number is not used.
	Request
	Numbers []int `json:"numbers"`
}

// An Outcome is a review of a Queue, which is merged unless it was LeftOut.
type Outcome struct {
	Review
	LeftOut string `json:"leftOut,omitempty"`
	// Err is LeftOut as an error.
	Err error `json:"-"`
}

// Merge lands the approved commit, all at once or not at all. It first waits for CI to
// check the result, even if ctx ends. A request that names a commit which is already
// merged succeeds, and changes nothing.
func (s *Service) Merge(ctx context.Context, q Request) (Review, error) {
	outcomes, err := s.MergeAll(context.WithoutCancel(ctx), Queue{q, []int{q.Number}}, func(string) {})
	if err != nil {
		return Review{}, err
	}
	return outcomes[0].Review, outcomes[0].Err
}

// MergeAll checks each review on top of those before it that pass, and then lands those.
// It tells progress what it waits for. If ctx ends during that, no more reviews land.
func (s *Service) MergeAll(ctx context.Context, q Queue, progress func(string)) ([]Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.stopping, func() { cancel(errStopping) })()
	entries, err := s.entries(ctx, q, progress)
	if err != nil {
		return nil, err
	}
	byTarget := map[target][]*entry{}
	for _, e := range entries {
		byTarget[e.target()] = append(byTarget[e.target()], e)
	}
	outcomes := make([]Outcome, len(entries))
	for i, e := range entries {
		if !e.settled {
			s.mergeInto(ctx, byTarget[e.target()])
		}
		outcomes[i] = Outcome{Review: e.review, Err: e.err}
		if e.err != nil {
			outcomes[i].LeftOut = e.err.Error()
		}
	}
	return outcomes, nil
}

// entries refuses the whole queue if it names a review that does not exist, or one twice.
func (s *Service) entries(ctx context.Context, q Queue, progress func(string)) ([]*entry, error) {
	if len(q.Numbers) == 0 {
		return nil, refusal.New("name a review to merge")
	}
	if len(q.Numbers) > 1 && (q.Commit != "" || len(q.Lines) > 0) {
		return nil, refusal.New("a commit or a line belongs to one review: leave it out, or merge that review alone")
	}
	var entries []*entry
	for i, number := range q.Numbers {
		if slices.Contains(q.Numbers[:i], number) {
			return nil, refusal.New("review %d is named twice", number)
		}
		e := &entry{service: s, request: q.Request, progress: progress}
		e.request.Number, e.repeatable = number, q.Commit != "" || len(q.Numbers) > 1
		r, err := s.act(ctx, e.request, func(*projectReviews, *Review, tips) error { return nil })
		if err != nil {
			return nil, err
		}
		e.review, e.head = r, r.Head
		entries = append(entries, e)
	}
	return entries, nil
}

// A target is a branch that reviews are merged into.
type target struct {
	repo   forge.Repo
	branch string
}

// mergeInto settles the entries of one target.
func (s *Service) mergeInto(ctx context.Context, entries []*entry) {
	first := entries[0]
	release := s.takeTurn(ctx, lane{first.target(), first.request.IgnoreChecks}, first.progress)
	defer release()
	for attempts := 0; len(entries) > 0; {
		rest := s.checkAndLand(ctx, entries)
		if len(rest) == len(entries) {
			attempts++
		}
		if attempts == mergeAttempts {
			for _, e := range rest {
				e.settle(errBranchMoved)
			}
			return
		}
		entries = rest
	}
}

// A lane is where merges take turns. Those that ignore the checks do not wait for those of others.
type lane struct {
	target
	ignoresChecks bool
}

// takeTurn waits until no other merge is at work in a lane, or ctx ends. Turns only save
// runs that another merge would make worthless: it is land that keeps unchecked trees out.
func (s *Service) takeTurn(ctx context.Context, l lane, progress func(string)) (release func()) {
	known, _ := s.turns.LoadOrStore(l, make(chan struct{}, 1))
	turn := known.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }
	default:
		progress("waiting for another merge into " + l.branch)
	}
	select {
	case turn <- struct{}{}:
		return func() { <-turn }
	case <-ctx.Done():
		return func() {}
	}
}

// checkAndLand runs the queue once. It returns the entries that must
// go through it again, as they were judged on top of what did not come about.
func (s *Service) checkAndLand(ctx context.Context, entries []*entry) (rest []*entry) {
	now, err := s.readTips(ctx, entries[0].review)
	var outcomes []queue.Outcome
	if err == nil {
		queued := make([]queue.Entry, len(entries))
		for i, e := range entries {
			e.ahead, e.passed, queued[i] = entries[:i], false, e
		}
		// A project's runner does one run at a time, so there is nothing to gain by betting.
		outcomes = queue.Run(ctx, now.target, queued, 1)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		for _, e := range entries {
			e.settle(err)
		}
		return nil
	}
	for i, e := range entries {
		if outcomes[i].Err != nil {
			e.refuse(ctx, outcomes[i].Err)
			continue
		}
		err := e.land(context.WithoutCancel(ctx))
		if errors.Is(err, errBranchMoved) {
			return entries[i:]
		}
		e.settle(err)
		if err != nil {
			return entries[i+1:]
		}
	}
	return nil
}

// An entry is one review on its way through a queue.
type entry struct {
	service  *Service
	request  Request
	progress func(string)
	// head is the branch's commit when the merge was asked for. No later one is merged.
	head   string
	review Review
	// repeatable is set for a request that names its commit, and in a queue, which may be given again after an interruption.
	repeatable bool

	// These are of the latest pass through the queue.
	ahead  []*entry
	plan   Merging
	passed bool

	settled bool
	err     error
}

func (e *entry) target() target { return target{e.review.Repo(), e.review.Into} }

func (e *entry) settle(err error) { e.settled, e.err = true, err }

// Check waits for CI's verdict on the tree that the last Merge gave.
func (e *entry) Check(ctx context.Context, _ string) error {
	if !e.request.IgnoreChecks {
		checks, err := e.service.ci.Await(ctx, e.review, e.plan.Old, func(step string) {
			e.progress(fmt.Sprintf("review %d%s: %s", e.review.Number, e.onTopOf(), step))
		})
		if err != nil {
			return err
		}
		if check, found := firstUnpassed(checks); found {
			// A push or a closing cancels the run, and is the better explanation.
			if _, _, err := e.try(ctx, e.plan.Old); err != nil {
				return err
			}
			return e.cannotMerge(check.Detail + " (--ignore-checks merges without it)")
		}
	}
	e.passed = true
	return nil
}

func (e *entry) cannotMerge(why string) error {
	return refusal.New("cannot merge review %d%s: %s", e.review.Number, e.onTopOf(), why)
}

// onTopOf names the reviews that the entry is merged after, if there are any.
func (e *entry) onTopOf() string {
	var numbers []string
	for _, earlier := range e.ahead {
		if earlier.passed {
			numbers = append(numbers, strconv.Itoa(earlier.review.Number))
		}
	}
	if len(numbers) == 0 {
		return ""
	}
	return " on top of " + strings.Join(numbers, ", ")
}
