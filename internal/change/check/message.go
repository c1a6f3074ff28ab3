package check

import (
	"fmt"
	"regexp"
	"strings"

	"paddock/internal/sys/visible"
)

// EndOfLog returns the last lines of a check's output, as text that can do nothing to a terminal.
func (r Result) EndOfLog(lines int) string {
	const mostBytes = 16 << 10
	log := strings.ReplaceAll(r.Log[max(0, len(r.Log)-mostBytes):], "\r\n", "\n")
	// Colours go, and so does the start of a line that was drawn again.
	log = regexp.MustCompile(`\x1b\[[0-9;?]*[a-zA-Z]|(?m)^.*\r`).ReplaceAllString(log, "")
	all := strings.Split(strings.TrimRight(log, "\n"), "\n")
	return visible.Code(strings.Join(all[max(0, len(all)-lines):], "\n"))
}

// Message tells an agent of the checks that failed on the merge of its work with a branch.
func (v *Verdict) Message(onto string) string {
	const mostLogs, lines = 8, 80
	var text strings.Builder
	fmt.Fprintf(&text, "The project's checks fail on the merge of your work with %s. Please fix that.", visible.Line(onto))
	for i, failure := range v.Failures() {
		fmt.Fprintf(&text, "\n\n%s (%s) %s.", failure.Name, visible.Line(failure.Command), failure.Reason)
		if log := failure.EndOfLog(lines); log != "" && i < mostLogs {
			text.WriteString(" The end of its output:\n" + log)
		}
	}
	return text.String()
}
