package reviews

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/front/web"
)

// stateTag is for the state of a review or of a check.
func stateTag[State ~string](state State) web.Tag {
	tones := map[string]web.Tone{
		string(review.Open): web.Busy, string(review.Approved): web.Good, string(review.Rejected): web.Bad, string(review.Merged): web.Ended,
		review.Passed: web.Good, review.Pending: web.Busy, review.Failed: web.Bad,
	}
	return web.NewTag(cmp.Or(tones[string(state)], web.Plain), string(state))
}

func entryOf(r review.Review, checks []review.Check, conflicts []string) web.Entry {
	entry := web.Entry{
		ID: pathOf(r.ID), Title: web.Line(r.Title), State: stateTag(r.State), IsOver: !r.State.Active(),
		Detail: web.Line(fmt.Sprintf("#%d in %s/%s · %s → %s · by %s", r.Number, r.Project, r.Repository, r.Branch, r.Into, r.Author)),
	}
	if r.MergeCommit != "" {
		entry.Detail += web.Line(" · merged as " + forge.Abbrev(r.MergeCommit))
	}
	for _, check := range checks {
		if check.Name == review.CIName {
			entry.Tags = append(entry.Tags, web.NewTag(stateTag(check.Status).Tone, "CI "+check.Status))
		}
	}
	if len(conflicts) > 0 && r.State.Active() {
		entry.Tags = append(entry.Tags, web.NewTag(web.Bad, "conflicts with "+r.Into))
	}
	return entry
}

func listedEntry(s review.Summary) web.Entry {
	entry := entryOf(s.Review, s.Checks, s.Conflicts)
	entry.Activity = s.LastActivity
	entry.Needs = map[review.Need]web.Line{
		review.NeedsVerdict: "Waits for your verdict", review.NeedsMerge: "Approved, and waits to be merged", review.NeedsReading: "Has a reply for you",
	}[s.Needs]
	if s.UnreadReplies > 0 {
		entry.Tags = append(entry.Tags, web.NewTag(web.Warn, fmt.Sprintf("%d unread", s.UnreadReplies)))
	}
	return entry
}

func statusOf(d review.Detail) web.Status {
	status := web.Status{
		Entry: entryOf(d.Review, d.Checks, d.Set().Conflicts), Shown: web.Shown{Commit: d.Head, Base: d.On}, Label: forge.Abbrev(d.Head),
		Created: d.CreatedAt, Look: lookOf(d.Review), Warnings: web.Warnings(d.Warnings), Offers: offersOf(d),
	}
	for _, check := range d.Checks {
		shown := web.Check{Name: web.Line(check.Name), State: stateTag(check.Status), Detail: web.Line(withoutCommands(check.Detail))}
		if check.Run != 0 {
			shown.Log = strconv.Itoa(check.Run)
		}
		status.Checks = append(status.Checks, shown)
	}
	for _, c := range d.Comments {
		status.Messages = append(status.Messages, web.Message{
			Author: web.Line(c.Author), Time: c.Time, Did: stateTag(cmp.Or(c.Verdict, "commented")), Label: forge.Abbrev(c.Commit),
			Body: web.Text(c.Body), Comments: c.Lines,
		})
	}
	return status
}

// withoutCommands drops the advice that is for a terminal. The page has the log, and a box to tick.
func withoutCommands(message string) string {
	for _, advice := range []string{"; see `dim ci log", ": follow it with `dim ci log", " (--ignore-checks"} {
		message, _, _ = strings.Cut(message, advice)
	}
	return message
}
