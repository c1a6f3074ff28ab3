package review

import (
	"context"
	"fmt"
	"slices"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/sys/visible"
)

// A Check is one condition for merging. All must have passed.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	// Run is the number of the CI run that the check goes by, if there is one.
	Run int `json:"run,omitempty"`
}

// The statuses of a Check.
const (
	Passed  = "passed"
	Pending = "pending"
	Failed  = "failed"
)

// The names of the checks.
const (
	approvalName = "Approval"
	mergeName    = "Merge"
	CIName       = "CI"
)

func firstUnpassed(checks []Check) (Check, bool) {
	for _, check := range checks {
		if check.Status != Passed {
			return check, true
		}
	}
	return Check{}, false
}

// statusOf is empty if there is no check of that name.
func statusOf(checks []Check, name string) string {
	for _, check := range checks {
		if check.Name == name {
			return check.Status
		}
	}
	return ""
}

// tryMerge works out what merging a review would give, and the conditions other
// than CI's that it must meet. Show and Merge both go by it.
func tryMerge(ctx context.Context, local git.Repo, r Review, now tips) (change.Merge, []Check, error) {
	m, err := change.TryMerge(ctx, local, change.Proposal{Base: now.target, Head: r.Head})
	if err != nil || !r.State.Active() {
		return m, []Check{}, err
	}
	approval := approvalCheck(r)
	unseen, err := unseenPaths(ctx, local, r, m)
	if len(unseen) > 0 {
		approval.Status = Pending
		approval.Detail = fmt.Sprintf("%s has moved, and the merge now changes %s, which the approval did not cover; read the diff and approve again", r.Into, visible.Line(place.FirstFew(unseen)))
	}
	return m, []Check{approval, mergeCheck(r, now, m)}, err
}

// unseenPaths lists the files that an approved review's merge changes now and
// did not when it was shown. That happens when the target renames a file.
func unseenPaths(ctx context.Context, local git.Repo, r Review, m change.Merge) ([]string, error) {
	if r.State != Approved || r.ApprovedOn == "" || r.ApprovedOn == m.Base || m.Tree == "" {
		return nil, nil
	}
	changed, err := m.Differences(ctx, local)
	paths := git.Paths(changed)
	if err != nil {
		return nil, err
	}
	shown, err := change.TryMerge(ctx, local, change.Proposal{Base: r.ApprovedOn, Head: r.Head})
	if err != nil {
		// A forced push and garbage collection have removed that commit, so nothing is known to be covered.
		return paths, ctx.Err()
	}
	changed, err = shown.Differences(ctx, local)
	shownPaths := git.Paths(changed)
	slices.Sort(shownPaths)
	return slices.DeleteFunc(paths, func(path string) bool {
		_, found := slices.BinarySearch(shownPaths, path)
		return found
	}), err
}

func approvalCheck(r Review) Check {
	head := forge.Abbrev(r.Head)
	switch r.State {
	case Approved:
		return Check{Name: approvalName, Status: Passed, Detail: head + " is approved"}
	case Rejected:
		return Check{Name: approvalName, Status: Failed, Detail: head + " was rejected"}
	}
	for _, c := range slices.Backward(r.Comments) {
		if c.Verdict == Reopened {
			break
		}
		if c.Verdict == Approved {
			return Check{Name: approvalName, Status: Pending, Detail: fmt.Sprintf("new commits voided the approval of %s; %s is not approved", forge.Abbrev(c.Commit), head)}
		}
	}
	return Check{Name: approvalName, Status: Pending, Detail: head + " is not approved yet"}
}

func mergeCheck(r Review, now tips, m change.Merge) Check {
	switch {
	case now.head == "":
		return Check{Name: mergeName, Status: Failed, Detail: "the branch " + r.Branch + " is gone"}
	case now.target == "":
		return Check{Name: mergeName, Status: Passed, Detail: "creates " + r.Into}
	case m.Kind == change.Contained:
		return Check{Name: mergeName, Status: Failed, Detail: r.Into + " already has these commits; close the review"}
	case m.Kind == change.Forward:
		return Check{Name: mergeName, Status: Passed, Detail: "fast-forwards " + r.Into}
	case m.Kind == change.Unrelated:
		return Check{Name: mergeName, Status: Failed, Detail: r.Branch + " shares no history with " + r.Into}
	case len(m.Conflicts) > 0:
		return Check{Name: mergeName, Status: Failed, Detail: fmt.Sprintf("conflicts with %s in %s; merge %[1]s into %[3]s and push again", r.Into, visible.Line(place.FirstFew(m.Conflicts)), r.Branch)}
	}
	return Check{Name: mergeName, Status: Passed, Detail: "no conflicts with " + r.Into}
}
