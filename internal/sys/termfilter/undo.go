package termfilter

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// traces are the lasting changes that the allowed output has made to the terminal.
type traces struct {
	// resets has, for each sequence that undoes a change, whether it is needed.
	resets map[string]bool
	// leaveAlternate is not empty while the alternate screen shows.
	leaveAlternate string
	// keys has, for the main screen and the alternate one, what was done to Kitty's keyboard flags.
	keys [2]kittyKeys
	// isMidLine says that the cursor may be in a row with text. wasMidLine keeps that for the main screen.
	isMidLine, wasMidLine bool
}

type kittyKeys struct {
	pushed int
	isSet  bool // below the pushed ones
}

// Undo returns what puts the terminal back as a shell expects it, with the cursor at the
// start of an empty row. A program that is left running, or is killed, does not do that.
func (f *Filter) Undo() string {
	t := f.sieve.traces
	undo := ""
	if t.leaveAlternate != "" {
		undo = t.keys[1].undo() + t.leaveAlternate
		t.isMidLine = t.wasMidLine
	}
	undo += t.keys[0].undo()
	for _, reset := range slices.Sorted(maps.Keys(t.resets)) {
		if t.resets[reset] {
			undo += reset
		}
	}
	// The pen, the character set and the keypad.
	undo += "\x1b[0m\x1b(B\x0f\x1b>\r"
	if t.isMidLine {
		undo += "\n"
	}
	return undo + "\x1b[J"
}

// IsAlternate reports whether the terminal shows its alternate screen.
func (f *Filter) IsAlternate() bool { return f.sieve.traces.leaveAlternate != "" }

func (k kittyKeys) undo() string {
	undo := ""
	if k.pushed > 0 {
		undo = "\x1b[<" + strconv.Itoa(k.pushed) + "u"
	}
	if k.isSet {
		undo += "\x1b[=0;1u"
	}
	return undo
}

func (t *traces) need(reset string, isNeeded bool) {
	if t.resets == nil {
		t.resets = map[string]bool{}
	}
	t.resets[reset] = isNeeded
}

func (t *traces) control(character byte) {
	if character == '\n' {
		t.isMidLine = false
	}
}

func (t *traces) drawing(final byte) {
	if final == 'H' || final == 'A' {
		t.isMidLine = true
	}
}

// function takes an allowed sequence that starts with ESC [, or nothing.
func (t *traces) function(sequence string) {
	if sequence == "" {
		return
	}
	marker, parameters, function := splitControl(sequence)
	values := strings.Split(parameters, ";")
	keys := &t.keys[min(len(t.leaveAlternate), 1)]
	switch marker + function {
	case "?h", "?l", "h", "l":
		for _, value := range values {
			mode, _ := strconv.Atoi(value)
			t.mode(marker, mode, function == "h")
		}
	case "r": // setting the margins moves the cursor
		t.need("\x1b7\x1b[r\x1b8", parameters != "")
	case " q":
		t.need("\x1b[0 q", true)
	case ">m":
		t.need("\x1b[>4m", true)
	case ">u":
		keys.pushed++
	case "<u":
		count, _ := strconv.Atoi(cmp.Or(parameters, "1"))
		keys.pushed = max(keys.pushed-count, 0)
	case "=u":
		keys.isSet = keys.isSet || keys.pushed == 0
	case "g":
		t.need("\x1b7\x1b[3g\r"+strings.Repeat("\x1b[8C\x1bH", 40)+"\x1b8", true)
	}
}

func (t *traces) mode(marker string, mode int, isSet bool) {
	name := marker + strconv.Itoa(mode)
	switch name {
	case "?47", "?1047", "?1049":
		if isSet && t.leaveAlternate == "" {
			t.leaveAlternate, t.wasMidLine = "\x1b["+name+"l", t.isMidLine
		} else if !isSet && t.leaveAlternate != "" {
			t.leaveAlternate, t.isMidLine = "", t.wasMidLine
		}
	case "?7", "?8", "?25": // wrapping, repeating keys and the cursor are on at first
		t.need("\x1b["+name+"h", !isSet)
	case "?6": // which moves the cursor
		t.need("\x1b[?6l\x1b[999H\n", isSet)
	case "?1048", "?3":
	default:
		t.need("\x1b["+name+"l", isSet)
	}
}

// command takes the body of an allowed OSC.
func (t *traces) command(body string) {
	number, argument, _ := strings.Cut(body, ";")
	reset := ""
	switch {
	case (number == "10" || number == "11" || number == "12") && argument != "?":
		reset = "1" + number
	case number == "4" && !strings.HasSuffix(argument, "?"):
		reset = "104"
	case number == "8":
		reset = "8;;"
	case number == "9" && strings.HasPrefix(argument, "4;"):
		reset = "9;4;0"
	case number == "22":
		reset = "22;"
	case number == "7501":
		reset = "7501;state=clear"
	default:
		return
	}
	t.need("\x1b]"+reset+"\x1b\\", true)
}
