package doctor

import (
	"fmt"
	"strings"
)

// Aligned lays out a finding so that those of all the checks line up.
func (f Finding) Aligned(checks []Check) string {
	width := 0
	for _, check := range checks {
		width = max(width, len(check.Name))
	}
	label := fmt.Sprintf("%-4s  %-*s  ", f.Verdict, width, f.Name)
	return label + strings.ReplaceAll(f.Detail, "\n", "\n"+strings.Repeat(" ", len(label)))
}
