package review

import (
	"fmt"
	"strings"

	"paddock/internal/forge"
)

// A Check is one condition for merging. All must have passed.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
}

// The statuses of a Check.
const (
	Passed  = "passed"
	Pending = "pending"
	Failed  = "failed"
)

// checks and ciChecks are the lists that both show and merge go by.
func checks(r Review, now tips, t trial) []Check {
	if !r.State.Active() {
		return []Check{}
	}
	return []Check{approvalCheck(r), mergeCheck(r, now, t)}
}

func approvalCheck(r Review) Check {
	const name = "Approval"
	head := forge.Abbrev(r.Head)
	switch r.State {
	case Approved:
		return Check{name, Passed, head + " is approved"}
	case Rejected:
		return Check{name, Failed, head + " was rejected"}
	}
	for i := len(r.Comments) - 1; i >= 0; i-- {
		if c := r.Comments[i]; c.Verdict == Approved {
			return Check{name, Pending, fmt.Sprintf("new commits voided the approval of %s; %s is not approved", forge.Abbrev(c.Commit), head)}
		}
	}
	return Check{name, Pending, head + " is not approved yet"}
}

func mergeCheck(r Review, now tips, t trial) Check {
	const name = "Merge"
	switch {
	case now.head == "":
		return Check{name, Failed, "the branch " + r.Branch + " is gone"}
	case now.target == "":
		return Check{name, Passed, "creates " + r.Into}
	case t.contained:
		return Check{name, Failed, r.Into + " already has these commits; close the review"}
	case t.forward:
		return Check{name, Passed, "fast-forwards " + r.Into}
	case len(t.bases) == 0:
		return Check{name, Failed, r.Branch + " shares no history with " + r.Into}
	case len(t.conflicts) > 0:
		files := strings.Join(t.conflicts[:min(len(t.conflicts), 10)], ", ")
		if len(t.conflicts) > 10 {
			files += fmt.Sprintf(" and %d more", len(t.conflicts)-10)
		}
		return Check{name, Failed, fmt.Sprintf("conflicts with %s in %s; merge %[1]s into %[3]s and push again", r.Into, VisibleLine(files), r.Branch)}
	}
	return Check{name, Passed, "no conflicts with " + r.Into}
}
