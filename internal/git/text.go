package git

import (
	"slices"
	"strings"
)

// OneOf reports whether word is in a list that has spaces between its words.
// Such lists can be constants, which cost nothing at start-up.
func OneOf(word, list string) bool {
	for listed := range strings.FieldsSeq(list) {
		if listed == word {
			return true
		}
	}
	return false
}

// Lines ends each item with a newline, as Git reads them under --stdin.
func Lines(items []string) string { return endEach(items, "\n") }

// JoinFields ends each item with a NUL, as Git reads them under -z.
func JoinFields(items []string) string { return endEach(items, "\x00") }

func endEach(items []string, ending string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, ending) + ending
}

// SplitFields splits what Git prints under -z.
func SplitFields(output []byte) []string {
	if len(output) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(output), "\x00"), "\x00")
}

// IsObjectID reports whether text is the full name of an object, in either hash.
func IsObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && IsHex(text)
}

// IsHex reports whether text has only the digits that Git writes in an object ID.
func IsHex(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'f') })
}

// ObjectIDsIn returns the words of a text that are object IDs.
func ObjectIDsIn(text string) []string {
	return slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !IsObjectID(word) })
}
