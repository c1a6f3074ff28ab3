// Package shell writes words into scripts for sh.
package shell

import (
	"strings"
	"unicode"
)

// Quote spells a word so that a shell takes all of it as text.
func Quote(word string) string {
	if word != "" && !strings.ContainsFunc(word, isSpecial) {
		return word
	}
	return inQuotes(word)
}

func isSpecial(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r)
}

func inQuotes(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Line spells a command.
func Line(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = Quote(word)
	}
	// A shell would take this for the setting of a variable.
	if len(argv) > 0 && strings.Contains(argv[0], "=") {
		words[0] = inQuotes(argv[0])
	}
	return strings.Join(words, " ")
}
