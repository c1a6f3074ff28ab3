// Package shell writes words into scripts for sh.
package shell

import "strings"

// Quote spells a word so that a shell takes all of it as text.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Line spells a command.
func Line(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = Quote(word)
	}
	return strings.Join(words, " ")
}
