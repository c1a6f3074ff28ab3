package tasks

import (
	"context"
	"fmt"
	"slices"

	"paddock/internal/box"
	"paddock/internal/change/check"
	"paddock/internal/change/land"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/front/web"
	"paddock/internal/net/gateway"
	"paddock/internal/place"
	"paddock/internal/task"
)

// statusOf goes by the proposal, where a listing goes by what is cached.
func (s source) statusOf(ctx context.Context, t *task.Task, review task.Review, p *box.Proposal) web.Status {
	var verdict *check.Verdict
	t.Check, verdict = s.tasks.Verdict(ctx, p)
	t.Conflicts, t.Change = p.Conflicts, task.Change{Files: len(p.Files)}
	for _, file := range p.Files {
		t.Change.Added += file.Added
		t.Change.Removed += file.Deleted
	}
	status := web.Status{
		Entry: entryOf(t, review, true), Shown: web.Shown{Commit: p.Head, Base: p.Base, Tree: p.Tree}, Label: p.Label(),
		Created: t.Created, Look: review.Last().Checkpoint, Checks: checksOf(t, p, verdict), Messages: messagesOf(t, review),
		Warnings: web.Warnings(slices.Concat(p.Warnings(land.Squash{}), p.Notes)), Offers: offersOf(t, p),
	}
	status.Hosts, status.NoHosts = s.hostsOf(t)
	return status
}

func checksOf(t *task.Task, p *box.Proposal, verdict *check.Verdict) []web.Check {
	onto := term.Tilde(p.Onto)
	merge := web.Check{Name: "Merge", State: web.NewTag(web.Good, "passed"), Detail: web.Line("no conflicts with " + onto)}
	if len(p.Conflicts) > 0 {
		merge.State, merge.Detail = web.NewTag(web.Bad, "failed"), web.Line("conflicts with "+onto+" in "+place.FirstFew(p.Conflicts))
	} else if p.Tree == "" {
		merge.State, merge.Detail = web.NewTag(web.Bad, "failed"), web.Line("shares no history with "+onto)
	}
	checks := []web.Check{merge}
	if t.Check == check.Running {
		return append(checks, web.Check{Name: "Checks", State: web.NewTag(web.Busy, "running"), Detail: web.Line("on the merge with " + onto)})
	}
	if verdict == nil {
		return checks
	}
	for _, result := range verdict.Results {
		state, outcome := web.NewTag(web.Bad, "failed"), result.Reason
		if result.Passed {
			state, outcome = web.NewTag(web.Good, "passed"), fmt.Sprintf("took %.1f s", result.Seconds)
		}
		if t.Check == check.Outdated {
			state, outcome = web.NewTag(web.Plain, "outdated"), string(state.Text)+" on an earlier version"
		}
		checks = append(checks, web.Check{Name: web.Line(result.Name), State: state, Detail: web.Line(outcome), Log: logName(verdict, result)})
	}
	return checks
}

func messagesOf(t *task.Task, review task.Review) (messages []web.Message) {
	if prompt := t.Place.Task.Prompt; prompt != "" {
		messages = append(messages, web.Message{Author: "you", Time: t.Created, Did: web.NewTag(web.Plain, "asked"), Body: web.Text(prompt)})
	}
	for _, look := range review.Looks {
		did := "marked as seen"
		if look.HasText() {
			did = "commented"
		}
		messages = append(messages, web.Message{
			Author: "you", Time: look.Time, Did: web.NewTag(web.Plain, did), Label: look.Label, Body: web.Text(look.Remark), Comments: look.Comments,
		})
	}
	if said := taskview.Message(t.Standing); said != "" && !t.Status.Busy() {
		messages = append(messages, web.Message{Author: web.Line(t.Name), Time: t.Since, Did: web.NewTag(web.Plain, "said"), Body: web.Text(said)})
	}
	return messages
}

// hostsOf sums up the ledger by address. Without any, it says why.
func (s source) hostsOf(t *task.Task) (hosts []web.Host, none web.Line) {
	ledger, err := s.engine.Hosts.Ledger(t.Name)
	if err != nil {
		return nil, web.Line(err.Error())
	}
	places := map[web.Host]int{}
	for _, entry := range ledger {
		host := web.Host{Address: web.Line(entry.Address()), IsDenied: entry.Verdict == gateway.Denied}
		if _, isListed := places[host]; !isListed {
			places[host], hosts = len(hosts), append(hosts, host)
		}
		hosts[places[host]].Count += entry.Count
	}
	return hosts, "Its box has tried to reach no host."
}
