package check

import (
	"fmt"
	"regexp"
	"strings"

	"paddock/internal/sys/visible"
)

// Excerpt returns a check's last lines of output, after the first few places before those
// that look like a failure. It is text that can do nothing to a terminal.
func (r Result) Excerpt(lastLines int) string {
	const mostPlaces, before, after, longestLine = 3, 2, 12, 300
	// Colours go, and so does the start of a line that was drawn again.
	log := regexp.MustCompile(`\x1b\[[0-9;?]*[a-zA-Z]|(?m)^.*\r`).ReplaceAllString(strings.ReplaceAll(r.Log, "\r\n", "\n"), "")
	lines := strings.Split(strings.TrimRight(log, "\n"), "\n")
	failure := regexp.MustCompile(`\bFAIL(ED)?\b|^\s*not ok\b|^panic:|\b[eE]rror(\[\w+\])?:|^Traceback|[✗✖]`)
	end := max(0, len(lines)-lastLines)
	var shown []string
	next := 0 // the first line that is not yet shown or passed over
	show := func(from, to int) {
		if from > next {
			shown = append(shown, "...")
		}
		for _, line := range lines[max(from, next):to] {
			shown = append(shown, visible.Code(strings.ToValidUTF8(line[:min(len(line), longestLine)], "")))
		}
		next = to
	}
	for i, places := 0, 0; i < end && places < mostPlaces; i++ {
		if i >= next && failure.MatchString(lines[i]) {
			show(i-before, min(i+after, end))
			places++
		}
	}
	show(end, len(lines))
	return strings.Join(shown, "\n")
}

// Message tells an agent of the checks that failed on the merge of its work with a branch.
func (v *Verdict) Message(onto string) string {
	const mostLogs, lines = 4, 50
	var text strings.Builder
	fmt.Fprintf(&text, "The project's checks fail on the merge of your work with %s. Please fix that.", visible.Line(onto))
	for i, failure := range v.Failures() {
		fmt.Fprintf(&text, "\n\n%s (%s) %s.", failure.Name, visible.Line(failure.Command), failure.Reason)
		if log := failure.Excerpt(lines); log != "" && i < mostLogs {
			text.WriteString(" From its output:\n" + log)
		}
	}
	return text.String()
}
