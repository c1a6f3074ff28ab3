package screen

import (
	"slices"
	"strconv"
)

// An interpreter acts on each piece of the output, and passes on those that attached terminals should get.
type interpreter struct{ *Screen }

func (s *Screen) pass(piece []byte) { s.passed = append(s.passed, piece...) }

// announce keeps a piece that no painting shows, such as a bell, for the terminals that get only paintings.
func (s *Screen) announce(piece []byte) {
	for _, view := range s.views {
		if !view.isLive && len(view.news)+len(piece) <= longestString {
			view.news = append(view.news, piece...)
		}
	}
}

func (s interpreter) Text(text []byte) {
	s.pass(text)
	s.print(text)
}

func (s interpreter) Control(character byte) {
	const shiftOut, shiftIn = 0x0e, 0x0f
	s.passed = append(s.passed, character)
	switch character {
	case '\a':
		s.emit(Bell, "")
		s.announce([]byte{character})
	case '\b':
		s.moveTo(s.x-1, s.y)
	case '\t':
		if s.text == nil || !s.text.keepTab() {
			s.tab(1)
		}
	case '\n', '\v', '\f':
		// A log also has lines that came by no terminal, and so lack their carriage return.
		if s.newLine || (s.text != nil && !s.isAlternate()) {
			s.x = 0
		}
		s.lineFeed()
	case '\r':
		s.x, s.atEdge = 0, false
	case shiftOut:
		s.shifted = 1
	case shiftIn:
		s.shifted = 0
	}
}

func (s interpreter) Escape(sequence []byte) {
	s.pass(sequence)
	switch string(sequence[1:]) {
	case "7":
		s.page.saved = s.cursor
	case "8":
		s.restoreCursor()
	case "D":
		s.lineFeed()
	case "E":
		s.x = 0
		s.lineFeed()
	case "M":
		s.reverseLineFeed()
	case "H":
		s.setTabStop(s.x, true)
	case "=", ">":
		s.modes[applicationKeypad] = sequence[1] == '='
	case "c":
		s.text.endFrame(true)
		s.reset()
	default:
		if set := slices.Index([]byte("()"), sequence[1]); set >= 0 {
			s.graphics[set] = sequence[2] == '0'
		}
	}
}

// A function is a sequence that starts with ESC [, taken apart.
type function struct {
	marker, intermediate, final byte
	values                      [32]int
	count                       int
	// afterColon has a bit for each value that is a part of the one before.
	afterColon uint32
}

func (f *function) parse(sequence []byte) (isValid bool) {
	body := sequence[2 : len(sequence)-1]
	f.final = sequence[len(sequence)-1]
	if len(body) > 0 && body[0] >= '<' {
		f.marker, body = body[0], body[1:]
	}
	if len(body) > 0 && body[len(body)-1] < '0' {
		f.intermediate, body = body[len(body)-1], body[:len(body)-1]
	}
	f.count = min(len(body), 1)
	for _, b := range body {
		switch {
		case b >= '0' && b <= '9':
			f.values[f.count-1] = min(f.values[f.count-1]*10+int(b-'0'), 1<<16-1)
		case (b != ';' && b != ':') || f.count == len(f.values):
			return false
		case b == ':':
			f.afterColon |= 1 << f.count
			f.count++
		default:
			f.count++
		}
	}
	return true
}

// partsAfter returns the values that colons join to the one at i.
func (f *function) partsAfter(i int) []int {
	end := i + 1
	for f.afterColon&(1<<end) != 0 {
		end++
	}
	return f.values[i+1 : end]
}

// amount is a value that counts as 1 if it is zero or missing.
func (f *function) amount(i int) int { return max(f.values[i], 1) }

// name is the sequence without its values, such as "?h".
func (f *function) name() string {
	return string(slices.DeleteFunc([]byte{f.marker, f.intermediate, f.final}, func(b byte) bool { return b == 0 }))
}

func (s interpreter) Function(sequence []byte) {
	var f function
	if !f.parse(sequence) {
		return
	}
	if f.marker == 0 && f.intermediate == 0 && (s.edit(&f) || s.move(&f)) {
		s.pass(sequence)
		return
	}
	if !s.answerFunction(&f) && s.configure(&f) {
		s.pass(sequence)
	}
}

// move reports whether the function is one that moves the cursor.
func (s *Screen) move(f *function) bool {
	count := f.amount(0)
	switch f.final {
	case 'A':
		s.moveDown(-count)
	case 'B', 'e':
		s.moveDown(count)
	case 'C', 'a':
		s.moveTo(s.x+count, s.y)
	case 'D':
		s.moveTo(s.x-count, s.y)
	case 'E':
		s.x = 0
		s.moveDown(count)
	case 'F':
		s.x = 0
		s.moveDown(-count)
	case 'G', '`':
		s.moveTo(count-1, s.y)
	case 'H', 'f':
		s.address(f.amount(1)-1, count-1)
	case 'd':
		s.address(s.x, count-1)
	case 'I':
		s.tab(count)
	case 'Z':
		s.tab(-count)
	case 's':
		s.page.saved = s.cursor
	case 'u':
		s.restoreCursor()
	case 'r':
		s.setRegion(count, f.values[1])
	default:
		return false
	}
	return true
}

// edit reports whether the function is one that changes cells or the pen.
func (s *Screen) edit(f *function) bool {
	count := f.amount(0)
	switch f.final {
	case 'm':
		s.pen.apply(f)
	case 'K':
		s.eraseInRow(f.values[0])
	case 'J':
		s.eraseInPage(f.values[0])
	case 'X':
		s.erase(s.row(), s.x, min(s.x+count, s.columns))
	case '@':
		s.insertCells(count)
	case 'P':
		s.deleteCells(count)
	case 'L', 'M':
		s.changeRows(f.final == 'L', count)
	case 'S':
		s.scrollUp(count)
	case 'T':
		s.insertRows(s.top, count)
	case 'b':
		for i := 0; i < min(count, s.columns) && s.last != 0; i++ {
			s.printRune(s.last)
		}
	default:
		return false
	}
	return true
}

// The parts that the erasing functions name.
const (
	toEnd = iota
	fromStart
	whole
	onlyHistory
)

func (s *Screen) eraseInRow(part int) {
	switch {
	case part == toEnd && !s.atEdge:
		s.erase(s.row(), s.x, s.columns)
	case part == fromStart:
		s.erase(s.row(), 0, s.x+1)
	case part == whole:
		s.erase(s.row(), 0, s.columns)
	}
}

func (s *Screen) eraseInPage(part int) {
	switch {
	case part == whole, part == toEnd && s.x == 0 && s.y == 0:
		s.text.endFrame(true)
		s.eraseRows(0, s.rows)
	case part == toEnd:
		s.eraseInRow(part)
		s.eraseRows(s.y+1, s.rows)
	case part == fromStart:
		s.eraseRows(0, s.y)
		s.eraseInRow(part)
	case part == onlyHistory:
		s.history.clear()
	}
}

func (s *Screen) changeRows(inserts bool, count int) {
	if s.y < s.top || s.y > s.bottom {
		return
	}
	if inserts {
		s.insertRows(s.y, count)
	} else {
		s.deleteRows(s.y, count)
	}
	s.moveTo(0, s.y)
}

// setRegion counts rows from 1. A last row of zero is the screen's last.
func (s *Screen) setRegion(first, last int) {
	if last == 0 || last > s.rows {
		last = s.rows
	}
	if first < last {
		s.top, s.bottom = first-1, last-1
		s.address(0, 0)
	}
}

// csi spells a sequence that starts with ESC [.
func csi(marker, final string, values ...int) string {
	sequence := "\x1b[" + marker
	for i, value := range values {
		if i > 0 {
			sequence += ";"
		}
		sequence += strconv.Itoa(value)
	}
	return sequence + final
}
