package place

import (
	"fmt"
	"strings"
)

// FirstFew lists the first few names for a message.
func FirstFew(names []string) string {
	const most = 8
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Notes are things that the user should hear although nothing failed.
type Notes []string

// Add formats one more note.
func (n *Notes) Add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }
