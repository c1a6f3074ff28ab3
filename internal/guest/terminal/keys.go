package terminal

import (
	"slices"
	"strconv"
	"strings"

	"paddock/internal/guest/screen"
)

// DetachKey names the key that ends an attach and leaves the command running.
// No agent uses it, and vim only as the start of a pair: see isVimSecond.
const DetachKey = `Ctrl-\`

const (
	escape     = "\x1b"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	longestKey = 64
)

// A keyReader finds the keys and replies in a terminal's input, which may be split anywhere.
type keyReader struct {
	// pending is an unfinished sequence, of which so many bytes have been passed on.
	pending string
	passed  int
	inPaste bool
}

// A key is also a reply of the terminal's, or a byte of a paste.
type key struct {
	whole    string
	unpassed string // the end of it that has yet to be passed on
	isPasted bool
}

func (k *keyReader) read(input []byte, take func(key)) {
	for i := range input {
		next := string(input[i : i+1])
		endsColourReply := strings.HasPrefix(k.pending, "\x1b]1") && (next == "\a" || next == escape)
		// A control character ends a sequence that was only Escape and some letters.
		if k.pending != "" && next < " " && !endsColourReply {
			k.finish(take)
		}
		k.pending += next
		if !isUnfinished(k.pending) {
			k.finish(take)
		}
	}
	// Escape and Alt-[ are keys too, and must not wait for a rest that may never come.
	if k.pending != "" && (len(k.pending) <= 2 || k.passed > 0) {
		take(key{whole: k.pending, unpassed: k.pending[k.passed:], isPasted: k.inPaste})
		k.passed = len(k.pending)
	}
}

func (k *keyReader) finish(take func(key)) {
	take(key{whole: k.pending, unpassed: k.pending[k.passed:], isPasted: k.inPaste})
	k.inPaste = k.pending == pasteStart || (k.inPaste && k.pending != pasteEnd)
	k.pending, k.passed = "", 0
}

// isUnfinished knows the sequences that start with ESC [, and the replies about colours.
func isUnfinished(sequence string) bool {
	last := sequence[len(sequence)-1]
	switch {
	case sequence[0] != escape[0] || len(sequence) >= longestKey:
		return false
	case len(sequence) <= 2:
		return last == escape[0] || last == '[' || last == ']'
	case sequence[1] == '[':
		return last < '@'
	}
	return sequence[2] == '1' && last != '\a' && !strings.HasSuffix(sequence[:len(sequence)-1], escape)
}

// control returns the character that was pressed with Ctrl alone, however the terminal encodes keys.
func (k key) control() (character rune, isPressed bool) {
	if len(k.whole) == 1 {
		return []rune(strings.ToLower(string(rune(k.whole[0]) + '@')))[0], k.whole < " "
	}
	var codes, modifiers string
	fields := k.fields()
	switch {
	case len(fields) >= 2 && strings.HasSuffix(k.whole, "u") && !k.isRelease(): // Kitty's
		codes, modifiers = fields[0], fields[1]
	case len(fields) == 3 && fields[0] == "27" && strings.HasSuffix(k.whole, "~"): // xterm's modifyOtherKeys
		codes, modifiers = fields[2], fields[1]
	default:
		return 0, false
	}
	const ctrl, locks = 4, 64 | 128
	modifiers, _, _ = strings.Cut(modifiers, ":")
	bits, _ := strconv.Atoi(modifiers)
	// Kitty's third code is the key's place on a US keyboard, which serves other alphabets.
	alternatives := strings.Split(codes, ":")
	code, _ := strconv.Atoi(alternatives[0])
	if len(alternatives) == 3 && code > '~' {
		code, _ = strconv.Atoi(alternatives[2])
	}
	return rune(code), (bits-1)&^locks == ctrl
}

func (k key) fields() []string {
	if len(k.whole) < 3 || k.whole[1] != '[' {
		return nil
	}
	return strings.Split(k.whole[2:len(k.whole)-1], ";")
}

func (k key) isRelease() bool {
	fields := k.fields()
	return len(fields) > 1 && strings.HasSuffix(fields[1], ":3")
}

// isDetach includes Ctrl-4, which a plain terminal cannot tell from the key, and which every layout has.
func (k key) isDetach() bool {
	character, isPressed := k.control()
	return isPressed && !k.isPasted && (character == '\\' || character == '4')
}

// isVimSecond is true for the keys that vim expects after the detach key, as when leaving its :terminal.
func (k key) isVimSecond() bool {
	character, isPressed := k.control()
	return isPressed && slices.Contains([]rune("nog"), character)
}

// The questions that we ask the user's terminal. Every terminal answers the last, so no reply comes after that one.
const themeQuestions = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b[c"

func (k key) isLastReply() bool {
	return !k.isPasted && strings.HasPrefix(k.whole, "\x1b[?") && strings.HasSuffix(k.whole, "c")
}

// addTo reports whether the key is a reply about a colour.
func (k key) addTo(theme *screen.Theme) bool {
	name, colour, _ := strings.Cut(strings.TrimRight(k.whole, "\a\x1b\\"), ";")
	switch {
	case k.isPasted || !strings.HasPrefix(colour, "rgb") || isUnfinished(k.whole):
		return false
	case name == "\x1b]10":
		theme.Foreground = colour
	case name == "\x1b]11":
		theme.Background = colour
	default:
		return false
	}
	return true
}
