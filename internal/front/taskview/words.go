// Package taskview words how tasks stand, alike for lists, top and messages.
package taskview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/change/check"
	"paddock/internal/front/term"
	"paddock/internal/place"
	"paddock/internal/task"
)

// Status is the status word, with the exit status if there is one.
func Status(s box.Standing) string {
	if s.Status == box.Exited && s.Exit != nil {
		return fmt.Sprintf("exited %d", *s.Exit)
	}
	return string(s.Status)
}

// Sentence says how a command stands, as in "vat is waiting: Which rate?".
func Sentence(name string, s box.Standing) string {
	text := name + " is " + string(s.Status)
	if s.Status == box.Exited {
		text = name + " has exited"
		if s.Exit != nil {
			text += fmt.Sprintf(" with status %d", *s.Exit)
		}
	}
	if message := Message(s); message != "" {
		text += ": " + message
	}
	if past := Past(s); past != "" {
		text += "; " + past
	}
	return text
}

// Past says how a stopped task stood before that, which tells finished work from work that was cut off.
func Past(s box.Standing) string {
	switch {
	case s.Status != box.Stopped:
		return ""
	case s.Landed:
		return "its work has landed"
	case s.Was == box.Exited && s.Exit != nil:
		return fmt.Sprintf("it had exited with status %d", *s.Exit)
	case s.Was == box.Working || s.Was == box.Waiting || s.Was == box.Done:
		return "it was " + string(s.Was)
	}
	return ""
}

// Doubt says why a task's work may be half done. It is empty unless the task has failed, or has not finished.
func Doubt(s box.Standing) string {
	switch {
	case s.Status == box.Working || s.Status == box.Waiting:
		return "is still " + string(s.Status)
	case s.Exit != nil && *s.Exit != 0 && (s.Status == box.Exited || s.Was == box.Exited):
		return "has " + Status(box.Standing{Status: box.Exited, Exit: s.Exit})
	}
	return ""
}

// Message is the box's text as one safe line. That of a command which has ended is old news.
func Message(s box.Standing) string {
	if s.Status == box.Exited || s.Status == box.Stopped {
		return ""
	}
	return term.OneLine(s.Message)
}

// StyleOf is the colour of a status.
func StyleOf(s box.Standing) term.Style {
	switch {
	case s.Status == box.Waiting:
		return term.Bold + ";" + term.Yellow
	case s.Status.Busy():
		return term.Cyan
	case s.Status == box.Stopped:
		return term.Faint
	case s.Status == box.Unreachable || (s.Exit != nil && *s.Exit != 0):
		return term.Red
	}
	return term.Green
}

func age(since, now time.Time) string {
	const day = 24 * time.Hour
	switch passed := max(0, now.Sub(since)); {
	case since.IsZero():
		return ""
	case passed < time.Minute:
		return fmt.Sprintf("%ds", passed/time.Second)
	case passed < time.Hour:
		return fmt.Sprintf("%dm", passed/time.Minute)
	case passed < 2*day:
		return fmt.Sprintf("%dh", passed/time.Hour)
	default:
		return fmt.Sprintf("%dd", passed/day)
	}
}

// Size sums up a change.
func Size(c task.Change) string {
	switch c.Files {
	case 0:
		return "-"
	case 1:
		return fmt.Sprintf("1 file +%d -%d", c.Added, c.Removed)
	}
	return fmt.Sprintf("%d files +%d -%d", c.Files, c.Added, c.Removed)
}

// Denied names the first few hosts that a task was refused.
func Denied(s task.Summary) string {
	const most = 3
	text := "denied: " + strings.Join(s.Denied[:min(most, len(s.Denied))], ", ")
	if more := len(s.Denied) - most; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return term.Line(text)
}

// Allowable are the denied hosts that may be suggested. A box chose their names,
// so none may read as a pattern or a flag. A name such as com would allow all those below it.
func Allowable(s task.Summary) []string {
	return slices.DeleteFunc(slices.Clone(s.Denied), func(host string) bool {
		isTopLevel := !strings.Contains(strings.Trim(host, "."), ".") && strings.Count(host, ":") < 2
		return isTopLevel || strings.ContainsAny(host, "*/ ") || strings.HasPrefix(host, "-") || term.Line(host) != host
	})
}

// Ports says where a task's ports are on this machine.
func Ports(s task.Summary) string {
	var ports []string
	for _, port := range s.Ports {
		ports = append(ports, fmt.Sprintf("%d at %s", port.Box, port.Address()))
	}
	return "ports: " + strings.Join(ports, ", ")
}

// A Remark is one thing that stands between a task and its landing, or that no longer does.
type Remark struct {
	Style term.Style
	// Short fits a row, and Long has a line to itself.
	Short, Long string
}

// Remarks says how a task's checks stand, and what it conflicts with.
func Remarks(s task.Summary) (remarks []Remark) {
	name := term.Quote(s.Name)
	switch s.Check {
	case check.Unchecked:
	case check.Passed:
		remarks = append(remarks, Remark{term.Green, "checks passed", "checks passed"})
	case check.Running:
		remarks = append(remarks, Remark{term.Cyan, "checking", "checks are running"})
	case check.Outdated:
		remarks = append(remarks, Remark{term.Faint, "checks outdated", "checks outdated by a change to it or its base: dabs check " + name})
	case check.Failed:
		remarks = append(remarks, Remark{term.Red, "checks failed", "checks failed: " + place.FirstFew(s.FailedChecks) + "; see dabs check " + name + " --log"})
	}
	if s.IsMerging {
		remarks = append(remarks, Remark{term.Red, "conflict", "in the middle of a merge: resolve and add " + term.Line(place.FirstFew(s.Conflicts))})
	} else if len(s.Conflicts) > 0 {
		remarks = append(remarks, Remark{term.Red, "conflict", "conflicts with its base in " + term.Line(place.FirstFew(s.Conflicts)) + ": dabs sync " + name})
	}
	if len(s.ConflictsWith) > 0 {
		text := "conflicts with " + term.Line(place.FirstFew(s.ConflictsWith))
		remarks = append(remarks, Remark{term.Yellow, text, text})
	}
	return remarks
}
