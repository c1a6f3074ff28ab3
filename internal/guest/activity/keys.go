package activity

import (
	"strconv"
	"strings"
)

// A key is what something that a terminal sent means for a turn.
type key int

const (
	textKey key = iota
	enterKey
	interruptKey // Escape or Ctrl-C
)

const (
	escape = '\x1b'
	ctrlC  = '\x03'
)

// A keyReader finds keys in a terminal's input. It skips the rest: arrows, the
// mouse, changes of focus. A terminal sends each sequence in one piece, but not each paste.
type keyReader struct{ inPaste bool }

func (r *keyReader) read(input string) (keys []key) {
	for input != "" {
		first, length := input[0], 1
		switch {
		case strings.HasPrefix(input, "\x1b["):
			length = sequenceLength(input)
			keys = append(keys, r.readSequence(input[2:length])...)
		case r.inPaste:
		case first == ctrlC || input == string(escape):
			keys = append(keys, interruptKey)
		case first == escape:
			length = 2 // with Alt, even Enter only breaks the line
		case first == '\r':
			keys = append(keys, enterKey)
		case first >= ' ':
			keys = append(keys, textKey)
		}
		input = input[length:]
	}
	return keys
}

func sequenceLength(input string) int {
	for i := 2; i < len(input); i++ {
		if input[i] >= '@' {
			return i + 1
		}
	}
	return len(input)
}

// readSequence takes what follows "ESC [". Kitty's protocol sends keys as CODE;MODIFIERS u.
func (r *keyReader) readSequence(sequence string) []key {
	switch sequence {
	case "200~":
		r.inPaste = true
		return []key{textKey}
	case "201~":
		r.inPaste = false
	case "13u", "13;1u":
		return []key{enterKey}
	case "27u", "27;1u", "99;5u":
		return []key{interruptKey}
	}
	if code, err := strconv.Atoi(strings.TrimSuffix(sequence, "u")); err == nil && code >= ' ' {
		return []key{textKey}
	}
	return nil
}
