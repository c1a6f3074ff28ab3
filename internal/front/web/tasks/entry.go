package tasks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/change/check"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/front/web"
	"paddock/internal/task"
)

// toneOf gives the page the colours that a terminal has.
func toneOf(style term.Style) web.Tone {
	tones := map[term.Style]web.Tone{term.Green: web.Good, term.Red: web.Bad, term.Cyan: web.Busy, term.Yellow: web.Warn, term.Bold + ";" + term.Yellow: web.Warn}
	return cmp.Or(tones[style], web.Plain)
}

func entryOf(t *task.Task, review task.Review, namesProject bool) web.Entry {
	look := review.Last()
	details := []string{t.Recipe, cmp.Or(t.Branch, "on a copy"), sizeOf(t.Change)}
	if namesProject {
		details = append(details, term.Tilde(t.Project))
	}
	entry := web.Entry{
		ID: t.Name, Title: web.Line(t.Name), Detail: web.Line(strings.Join(details, " · ")), Attempts: t.Attempts(),
		State: web.NewTag(toneOf(taskview.StyleOf(t.Standing)), taskview.Status(t.Standing)), IsOver: t.Status == box.Stopped,
		Needs: web.Line(needOf(t, look)), Activity: slices.MaxFunc([]time.Time{t.Created, t.Since, look.Time}, time.Time.Compare),
	}
	if t.Landed {
		entry.State = web.NewTag(web.Ended, "landed")
	}
	for _, remark := range taskview.Remarks(t.Summary) {
		// A bare "passed" needs the column that it has in a table.
		entry.Tags = append(entry.Tags, web.NewTag(toneOf(remark.Style), remark.Short))
	}
	if len(t.Denied) > 0 {
		entry.Tags = append(entry.Tags, web.NewTag(web.Warn, taskview.Denied(t.Summary)))
	}
	if hasReplied(t, look) {
		entry.Tags = append(entry.Tags, web.NewTag(web.Warn, "unread reply"))
	}
	return entry
}

func sizeOf(c task.Change) string {
	if c.Files == 0 {
		return "no changes"
	}
	return taskview.Size(c)
}

// hasReplied is true from the end of the turn that comments began, until the next look.
func hasReplied(t *task.Task, look task.Look) bool {
	return look.HasText() && (t.Status == box.Done || t.Status == box.Waiting) && t.Since.After(look.Time)
}

// hasFinished is true for a task whose command has nothing more to do, whether or not its box still runs.
func hasFinished(t *task.Task) bool {
	status := cmp.Or(t.Was, t.Status)
	return status == box.Done || status == box.Exited
}

func needOf(t *task.Task, look task.Look) string {
	switch {
	case t.Status == box.Waiting:
		return "Waits for an answer: " + cmp.Or(taskview.Message(t.Standing), "see its terminal")
	case hasReplied(t, look):
		return "Has answered your comments"
	case !hasFinished(t) || t.Landed:
		return ""
	case t.Exit != nil && *t.Exit != 0:
		return fmt.Sprintf("Ended with status %d", *t.Exit)
	case t.Change.Files == 0:
		return ""
	case t.Check == check.Failed:
		return "Fails its checks"
	case len(t.Conflicts) > 0:
		return "Conflicts with its base"
	case look.Time.After(t.Since):
		return "Seen, and waits to be landed"
	}
	return "Waits for your review"
}
