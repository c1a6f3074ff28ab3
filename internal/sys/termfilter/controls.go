package termfilter

import (
	"slices"
	"strconv"
	"strings"
)

// This file lists the allowed control characters, escapes and control sequences.
// A question to the terminal is among them only if the answer holds neither
// text of the asker's choice, which the user's shell might read as typed, nor
// anything from the screen.

const digits = "0123456789"

// consistsOf reports whether text has no other bytes than those of set.
func consistsOf(text, set string) bool { return strings.Trim(text, set) == "" }

func isOneOf(word, words string) bool { return slices.Contains(strings.Fields(words), word) }

// isAllowedControl leaves out ENQ, which asks for the answerback message, and
// CAN, with which a ZMODEM transfer starts, among others.
func isAllowedControl(b byte) bool {
	const padding, shiftOut, shiftIn, del = 0x00, 0x0e, 0x0f, 0x7f
	switch b {
	case '\a', '\b', '\t', '\n', '\v', '\f', '\r', padding, shiftOut, shiftIn, del:
		return true
	}
	return false
}

// isAllowedEscape takes what follows the ESC of a short sequence.
func isAllowedEscape(body string) bool {
	if len(body) == 1 {
		// The cursor, tab stops, the keypad, character sets, a flash and a reset.
		return strings.ContainsAny(body, "6789DEMH=>NOno|}~gc")
	}
	if len(body) > 2 {
		return false
	}
	choosesCharacterSet := strings.ContainsAny(body[:1], "()*+-./")
	return choosesCharacterSet || isOneOf(body, "#3 #4 #5 #6 #8 %G")
}

// isDrawing is the quick way to know the commonest of the allowed sequences that start with ESC [.
func isDrawing(sequence []byte) bool {
	for _, b := range sequence[2 : len(sequence)-1] {
		if b < '0' || b > ';' {
			return false
		}
	}
	return strings.IndexByte("mKHABCDG", sequence[len(sequence)-1]) >= 0
}

// allowedPartOfControl takes a whole sequence that starts with ESC [, and
// returns it, or nothing, or the same with fewer modes.
func allowedPartOfControl(sequence string) string {
	marker, parameters, function := splitControl(sequence)
	if strings.ContainsAny(function, "<=>?") {
		return "" // a marker out of place
	}
	switch marker + function {
	case "?h", "?l", "?s", "?r", "?$p": // set, reset, save, restore and ask
		return withModes(marker, parameters, function, isAllowedPrivateMode)
	case "h", "l", "$p":
		return withModes(marker, parameters, function, isAllowedMode)
	}
	if isAllowedFunction(marker+function, parameters) {
		return sequence
	}
	return ""
}

func splitControl(sequence string) (marker, parameters, function string) {
	body := sequence[2:]
	if strings.ContainsAny(body[:1], "<=>?") {
		marker, body = body[:1], body[1:]
	}
	function = strings.TrimLeft(body, digits+":;")
	return marker, strings.TrimSuffix(body, function), function
}

func isAllowedFunction(function, parameters string) bool {
	switch function {
	case "A", "B", "C", "D", "E", "F", "G", "H", "I", "Z", "`", "a", "d", "e", "f", "s", "u", " q", "?c": // the cursor
		return true
	case "@", "J", "K", "L", "M", "P", "X", "b", "?J", "?K", "\"q", "'}", "'~": // inserting and erasing
		return true
	case "S", "T", "r", " @", " A", "g", "?W", "!p": // scrolling, margins, tab stops and a soft reset
		return true
	case "m", "#{", "#}", "#P", "#Q": // colours and styles, and their stacks
		return true
	case "$r", "$t", "$v", "$x", "$z", "${", "*x": // rectangles
		return true
	case ">m", ">n", "?m", ">u", "<u", "=u", "?u", ">s": // how keys are reported
		return true
	case "c", ">c", "=c", ">q", "?S": // what the terminal is and can do
		return true
	case "n", "?n": // its status, the cursor's place, and whether it is dark
		return isOneOf(parameters, "5 6 996")
	case "t": // its size, and the stack of titles; not moving it, or reading a title
		operation, _, _ := strings.Cut(parameters, ";")
		return isOneOf(operation, "14 16 18 22 23")
	}
	return false
}

// withModes spells a sequence with only those of its modes that are allowed.
func withModes(marker, parameters, function string, isAllowed func(mode int) bool) string {
	modes := slices.DeleteFunc(strings.Split(parameters, ";"), func(parameter string) bool {
		mode, err := strconv.Atoi(parameter)
		return err != nil || !isAllowed(mode)
	})
	if len(modes) == 0 {
		return ""
	}
	return "\x1b[" + marker + strings.Join(modes, ";") + function
}

func isAllowedMode(mode int) bool {
	const insert, newLine, normalCursor = 4, 20, 34
	return mode == insert || mode == newLine || mode == normalCursor
}

func isAllowedPrivateMode(mode int) bool {
	switch mode {
	case 3, 4, 5, 6, 7, 12, 25, 45, 69, 2026, 2027: // the screen, the cursor, wrapping, whole frames
		return true
	case 47, 1047, 1048, 1049: // the alternate screen
		return true
	case 1, 8, 66, 67, 1034, 1035, 1036, 1039, 2004, 7727, 9001: // keys, and bracketed paste
		return true
	case 9, 1000, 1002, 1003, 1005, 1006, 1007, 1015, 1016: // the mouse
		return true
	case 1004, 2031, 2048: // news of focus, theme and size
		return true
	case 80, 1070, 8452: // the placing of pictures
		return true
	}
	return false
}
