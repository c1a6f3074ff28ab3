package top

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// A key is a named key, or text that was typed or pasted.
type key struct {
	name   string // such as "up"; empty for text
	text   string
	pasted bool
}

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// nextKey takes one key off the input. It takes nothing if more must come first.
// A key that means nothing here has neither a name nor text.
func nextKey(input []byte) (k key, taken int) {
	switch {
	case bytes.HasPrefix(input, []byte(pasteStart)):
		text, _, ended := bytes.Cut(input[len(pasteStart):], []byte(pasteEnd))
		if !ended {
			return key{}, 0
		}
		return key{text: string(text), pasted: true}, len(pasteStart) + len(text) + len(pasteEnd)
	case bytes.HasPrefix(input, []byte("\x1b[")) || bytes.HasPrefix(input, []byte("\x1bO")):
		final := bytes.IndexFunc(input[2:], func(r rune) bool { return r < ' ' || r >= '@' })
		if final < 0 {
			return key{}, 0
		}
		return key{name: sequenceName(string(input[2 : 2+final+1]))}, 2 + final + 1
	case !utf8.FullRune(input):
		return key{}, 0
	}
	r, size := utf8.DecodeRune(input)
	if unicode.IsControl(r) || r == utf8.RuneError {
		return key{name: controlName(r)}, size
	}
	return key{text: string(r)}, size
}

func sequenceName(sequence string) string {
	return map[string]string{
		"A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end",
		"1~": "home", "7~": "home", "4~": "end", "8~": "end", "3~": "delete", "5~": "page up", "6~": "page down",
	}[sequence]
}

func controlName(r rune) string {
	const control = 0x1f // what Ctrl leaves of a letter
	return map[rune]string{
		'\r': "enter", '\n': "enter", '\t': "tab", '\x1b': "escape", '\x7f': "backspace", '\b': "backspace",
		'A' & control: "home", 'E' & control: "end", 'P' & control: "up", 'N' & control: "down",
		'U' & control: "erase line", 'W' & control: "erase word",
		'C' & control: "interrupt", 'L' & control: "redraw", 'Z' & control: "suspend",
	}[r]
}
