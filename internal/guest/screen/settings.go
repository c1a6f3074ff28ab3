package screen

import (
	"maps"
	"slices"
)

// Modes that are set with ESC [ ? N h.
const (
	applicationKeys   = 1
	relativeRows      = 6
	autoWrap          = 7
	visibleCursor     = 25
	applicationKeypad = 66
	bracketedPaste    = 2004
	wholeFrame        = 2026
	themeNews         = 2031
)

// Modes that are set with ESC [ N h.
const (
	insertMode  = 4
	newLineMode = 20
)

// Of each of these lists, at most one mode is set.
var (
	mouseEvents    = []int{9, 1000, 1002, 1003}
	mouseEncodings = []int{1005, 1006, 1015, 1016}
)

// isKeptMode is true for a mode that changes nothing here, and is only kept for attached terminals.
func isKeptMode(mode int) bool {
	const reverseVideo, blinkingCursor, focus, wheelAsKeys = 5, 12, 1004, 1007
	switch mode {
	case applicationKeys, reverseVideo, blinkingCursor, visibleCursor, applicationKeypad, focus, wheelAsKeys, bracketedPaste, themeNews:
		return true
	}
	return slices.Contains(mouseEvents, mode) || slices.Contains(mouseEncodings, mode)
}

// settings are what a program has asked of its terminal, apart from drawing.
type settings struct {
	// modes has only those that the program has named, so that a replay leaves the others as the user has them.
	modes       map[int]bool
	otherKeys   int // xterm's modifyOtherKeys
	cursorShape int
	tabStops    []bool // nil for one at every eighth column
	title       string
	savedTitles []string
	// colours has those that the program has set, by what names them in an OSC: "11" or "4;200".
	colours map[string]string
}

func (s *settings) reset() {
	modes := map[int]bool{}
	for mode := range s.modes {
		modes[mode] = mode == visibleCursor
	}
	*s = settings{modes: modes, title: s.title, colours: map[string]string{}}
}

func (s *settings) isTabStop(x int) bool {
	if s.tabStops == nil {
		return x%8 == 0
	}
	return s.tabStops[x]
}

func (s *settings) setTabStop(x int, isSet bool) {
	if s.tabStops == nil {
		s.tabStops = make([]bool, mostColumns)
		for stop := 0; stop < mostColumns; stop += 8 {
			s.tabStops[stop] = true
		}
	}
	s.tabStops[x] = isSet
}

// configure acts on a function that neither draws nor asks. It reports whether to pass
// that on. What we do not know stays here, so that all terminals show what we have.
func (s *Screen) configure(f *function) bool {
	first := f.values[0]
	switch f.name() {
	case "?h", "?l", "h", "l":
		for _, mode := range f.values[:f.count] {
			if s.setMode(f.marker == '?', mode, f.final == 'h') {
				s.pass([]byte(csi(f.name()[:len(f.name())-1], string(f.final), mode)))
			}
		}
		return false
	case "?J", "?K": // no cell is protected
		s.edit(f)
	case "g":
		switch first {
		case 3:
			s.tabStops = make([]bool, mostColumns)
		case 0:
			s.setTabStop(s.x, false)
		}
	case " q":
		s.cursorShape = first
	case ">m", ">n":
		if f.count == 0 || first == 4 {
			s.otherKeys = f.values[1]
		}
	case ">u", "<u", "=u":
		s.page.keys.apply(f)
		s.usedKittyKeys = true
	case "!p":
		s.softReset()
	case "t":
		s.operateWindow(f)
		return false
	default:
		return false
	}
	return true
}

func (s *Screen) softReset() {
	s.drawing = drawing{cursor: cursor{x: s.x, y: s.y}, bottom: s.rows - 1}
	s.page.saved = cursor{}
	s.modes[visibleCursor], s.modes[applicationKeys], s.modes[applicationKeypad] = true, false, false
}

// setMode reports whether we know the mode.
func (s *Screen) setMode(isPrivate bool, mode int, isSet bool) bool {
	switch {
	case !isPrivate && mode == insertMode:
		s.inserting = isSet
	case !isPrivate && mode == newLineMode:
		s.newLine = isSet
	case !isPrivate:
		return false
	case mode == relativeRows:
		s.relative = isSet
		s.address(0, 0)
	case mode == autoWrap:
		s.noWrap = !isSet
	case mode == 47 || mode == 1047 || mode == 1049:
		s.showPage(isSet, mode == 1049)
	case mode == 1048 && isSet:
		s.page.saved = s.cursor
	case mode == 1048:
		s.restoreCursor()
	case mode == wholeFrame:
		if !isSet && s.isAlternate() {
			s.text.endFrame(false)
		}
	case isKeptMode(mode):
		s.keepMode(mode, isSet)
	default:
		return false
	}
	return true
}

func (s *Screen) keepMode(mode int, isSet bool) {
	for other := range s.modes {
		bothEvents := slices.Contains(mouseEvents, mode) && slices.Contains(mouseEvents, other)
		bothEncodings := slices.Contains(mouseEncodings, mode) && slices.Contains(mouseEncodings, other)
		if bothEvents || (bothEncodings && isSet) {
			s.modes[other] = false
		}
	}
	s.modes[mode] = isSet
}

func (s *Screen) showPage(alternate, withCursor bool) {
	if alternate != s.isAlternate() {
		s.text.leavePage()
	}
	switch {
	case alternate && !s.isAlternate():
		if withCursor {
			s.main.saved = s.cursor
		}
		s.page = &s.alternate
		s.eraseRows(0, s.rows)
	case !alternate:
		s.page = &s.main
		s.alternate.rows = newRows(s.rows)
		if withCursor {
			s.restoreCursor()
		}
	}
}

// operateWindow keeps the stack of titles here, since a terminal that attaches later lacks its start.
func (s *Screen) operateWindow(f *function) {
	const resize, saveTitle, restoreTitle, mostTitles = 8, 22, 23, 10
	switch operation := f.values[0]; {
	case operation == resize && s.text != nil:
		s.text.resize(Size{Rows: uint16(f.values[1]), Columns: uint16(f.values[2])})
	case f.values[1] == 1: // the icon's title alone
	case operation == saveTitle && len(s.savedTitles) < mostTitles:
		s.savedTitles = append(s.savedTitles, s.title)
	case operation == restoreTitle && len(s.savedTitles) > 0:
		last := len(s.savedTitles) - 1
		s.title, s.savedTitles = s.savedTitles[last], s.savedTitles[:last]
		s.pass([]byte(osc("2;" + s.title)))
		s.emit(Title, s.title)
	}
}

// appendSettings adds what gives a terminal these settings.
func (s *settings) appendSettings(out []byte) []byte {
	// Switching any of the mouse's modes off may switch off the others, so those that are set come last.
	for _, wanted := range []bool{false, true} {
		for _, mode := range slices.Sorted(maps.Keys(s.modes)) {
			switch {
			case s.modes[mode] != wanted:
			case mode == applicationKeypad:
				out = append(out, choose(wanted, "\x1b=", "\x1b>")...)
			default:
				out = append(out, csi("?", choose(wanted, "h", "l"), mode)...)
			}
		}
	}
	if s.otherKeys != 0 {
		out = append(out, csi(">", "m", 4, s.otherKeys)...)
	}
	if s.cursorShape != 0 {
		out = append(out, csi("", " q", s.cursorShape)...)
	}
	for _, name := range slices.Sorted(maps.Keys(s.colours)) {
		out = append(out, osc(name+";"+s.colours[name])...)
	}
	return out
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// kittyKeys are the flags of Kitty's keyboard protocol, and the stack of earlier ones.
type kittyKeys struct {
	flags int
	stack []int
}

const mostKittyKeys = 8

func (k *kittyKeys) apply(f *function) {
	const allFlags, add, remove = 0x1f, 2, 3
	flags := f.values[0] & allFlags
	switch {
	case f.marker == '>':
		k.stack = append(k.stack, k.flags)
		k.stack = slices.Delete(k.stack, 0, max(len(k.stack)-mostKittyKeys, 0))
		k.flags = flags
	case f.marker == '<' && f.amount(0) > len(k.stack):
		*k = kittyKeys{}
	case f.marker == '<':
		left := len(k.stack) - f.amount(0)
		k.flags, k.stack = k.stack[left], k.stack[:left]
	case f.values[1] == add:
		k.flags |= flags
	case f.values[1] == remove:
		k.flags &^= flags
	default:
		k.flags = flags
	}
}

// sequences give the flags and the stack to a terminal that has neither.
func (k kittyKeys) sequences() string {
	sequences := ""
	for i, flags := range append(slices.Clone(k.stack), k.flags) {
		if i > 0 {
			sequences += csi(">", "u", flags)
		} else if flags != 0 {
			sequences += csi("=", "u", flags, 1)
		}
	}
	return sequences
}
