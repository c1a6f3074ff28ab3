package task

import (
	"strconv"
	"strings"
	"unicode"

	"paddock/internal/box/node"
)

// nameFrom makes a name of the first words of a prompt, or else of the recipe's name.
//
// The name becomes a branch, which may be pushed, and a prompt may hold a secret.
// So only plain words go into it, and none after one that announces a secret.
func nameFrom(prompt, recipe string) string {
	const longest, mostWords = 36, 6
	firstLine, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	var words []string
	for field := range strings.FieldsSeq(firstLine) {
		word := plainWord(field)
		if word == "" {
			continue
		}
		if len(words) == mostWords || len(strings.Join(append(words, word), "-")) > longest {
			break
		}
		words = append(words, word)
		if announcesSecret(word) {
			break
		}
	}
	name := strings.Join(words, "-")
	if name == "" {
		name = recipe
	}
	if len(name) > longest || node.CheckTaskName(name) != nil {
		return "task"
	}
	return name
}

// plainWord returns a word, a short number or a simple file name as part of a
// name. For anything that could be a key, an address or code it returns nothing.
func plainWord(field string) string {
	const longestWord, longestNumber, mostParts = 16, 5, 3
	field = strings.TrimFunc(field, unicode.IsPunct)
	field = strings.NewReplacer("'", "", "’", "").Replace(field)
	parts := strings.FieldsFunc(field, func(r rune) bool { return strings.ContainsRune("-_./", r) })
	if len(parts) > mostParts {
		return ""
	}
	for _, part := range parts {
		isWord := !strings.ContainsFunc(part, func(r rune) bool { return !isLetter(r) }) && len(part) <= longestWord
		// Such as 404, v2 and utf8.
		isShort := !strings.ContainsFunc(part, func(r rune) bool { return !isLetter(r) && (r < '0' || r > '9') }) && len(part) <= longestNumber
		if !isWord && !isShort {
			return ""
		}
	}
	return strings.ToLower(strings.Join(parts, "-"))
}

func isLetter(r rune) bool { return r <= unicode.MaxASCII && unicode.IsLetter(r) }

func announcesSecret(word string) bool {
	for _, ending := range []string{"password", "passphrase", "secret", "token", "key"} {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

// numbered returns the names of count attempts. A count of 0 is the one task of that name.
func numbered(name string, count int) []string {
	if count == 0 {
		return []string{name}
	}
	names := make([]string, count)
	for i := range names {
		names[i] = name + "-" + strconv.Itoa(i+1)
	}
	return names
}
