package screen

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"paddock/internal/sys/escapes"
)

const (
	longestCluster = 64 // bytes; the longest emoji has 35
	joiner         = "\u200d"
	// lineGraphics are what the characters from ` to ~ draw in the other character set.
	lineGraphics = "◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·"
)

func (s *Screen) print(text []byte) {
	for len(text) > 0 {
		length := escapes.ASCIILength(text)
		if length > 0 && !s.graphics[s.shifted] {
			s.printASCII(text[:length])
			text = text[length:]
			continue
		}
		character, size := utf8.DecodeRune(text)
		if character >= '`' && character <= '~' {
			character = []rune(lineGraphics)[character-'`']
		}
		s.printRune(character)
		text = text[size:]
	}
}

func (s *Screen) printASCII(text []byte) {
	s.last = rune(text[len(text)-1])
	for len(text) > 0 {
		s.makeRoom(1)
		length := min(len(text), s.columns-s.x)
		cells, pen := s.place(length)
		for i, b := range text[:len(cells)] {
			cells[i] = cell{rune(b), pen}
		}
		text = text[length:]
	}
}

func (s *Screen) printRune(character rune) {
	columns := runeWidth(character)
	if s.combine(character, columns) {
		return
	}
	s.last = character
	s.makeRoom(columns)
	cells, pen := s.place(columns)
	cells[0] = cell{character, pen}
	if columns == 2 {
		cells[1] = cell{secondHalf, pen}
	}
}

// runeWidth agrees with wcwidth, by which most programs and terminals count.
func runeWidth(character rune) int {
	const firstMark, firstBoxPart, lastBoxPart, firstVowelJamo, lastJamo = 0x300, 0x2500, 0x259f, 0x1160, 0x11ff
	const firstIdeograph, lastIdeograph = 0x4e00, 0x9fff
	switch {
	case character < firstMark, character >= firstBoxPart && character <= lastBoxPart:
		return 1
	case character >= firstIdeograph && character <= lastIdeograph:
		return 2
	case character >= firstVowelJamo && character <= lastJamo, unicode.In(character, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	}
	if kind := width.LookupRune(character).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// combine adds a mark, or a further part of an emoji, to the character before the
// cursor. It reports whether the character is dealt with.
func (s *Screen) combine(character rune, columns int) bool {
	isSkinTone := character >= 0x1f3fb && character <= 0x1f3ff
	isEmoji := (character >= 0x2600 && character <= 0x27bf) || (character >= 0x1f300 && character <= 0x1faff)
	if columns > 0 && !isEmoji {
		return false
	}
	cells, x := s.row().cells, s.x
	if !s.atEdge {
		x--
	}
	if x < 0 || x >= len(cells) {
		return columns == 0
	}
	isWide := cells[x].character == secondHalf
	if isWide {
		x--
	}
	cluster := s.appendCharacter(make([]byte, 0, longestCluster), cells[x].character)
	continuesEmoji := (isSkinTone && isWide) || bytes.HasSuffix(cluster, []byte(joiner))
	if columns > 0 && !continuesEmoji {
		return false
	}
	if len(cluster) < longestCluster {
		cells[x].character = s.clusterCharacter(string(utf8.AppendRune(cluster, character)))
	}
	return true
}

// makeRoom moves the cursor to where a character of that many columns fits.
func (s *Screen) makeRoom(columns int) {
	switch {
	case !s.atEdge && s.x+columns <= s.columns:
	case s.noWrap:
		s.x = s.columns - columns
	default:
		s.row().wraps = true
		s.x = 0
		// Terminals differ on whether a row that comes by wrapping takes the background. Here it does not.
		background := s.pen.background
		s.pen.background = 0
		s.lineFeed()
		s.pen.background = background
	}
}

// place moves the cursor over cells that the caller must set, and gives their style.
func (s *Screen) place(columns int) ([]cell, uint32) {
	if s.inserting {
		s.insertCells(columns)
	}
	pen := s.styleIndex(s.pen)
	cells := s.row().claim(s.x, s.x+columns)
	s.atEdge = s.x+columns == s.columns
	s.x = min(s.x+columns, s.columns-1)
	return cells, pen
}

func (s *Screen) lineFeed() {
	s.atEdge = false
	switch {
	case s.y == s.bottom:
		s.scrollUp(1)
	case s.y < s.rows-1:
		s.y++
	}
}

func (s *Screen) reverseLineFeed() {
	if s.y == s.top {
		s.atEdge = false
		s.insertRows(s.top, 1)
		return
	}
	s.moveTo(s.x, s.y-1)
}

func (s *Screen) moveTo(x, y int) {
	y = clamp(y, 0, s.rows-1)
	if s.text != nil && y < s.y {
		s.text.noteRise(y)
	}
	s.x, s.y, s.atEdge = clamp(x, 0, s.columns-1), y, false
}

// moveDown stops at the edge of the scrolling region, unless the cursor is already beyond that.
func (s *Screen) moveDown(count int) {
	y := s.y + count
	if s.y >= s.top {
		y = max(y, s.top)
	}
	if s.y <= s.bottom {
		y = min(y, s.bottom)
	}
	s.moveTo(s.x, y)
}

// address is moveTo as a program counts rows.
func (s *Screen) address(x, y int) {
	if s.relative {
		y = min(y+s.top, s.bottom)
	}
	s.moveTo(x, y)
}

func (s *Screen) restoreCursor() {
	saved := s.page.saved
	if saved.relative {
		saved.y = clamp(saved.y, s.top, s.bottom)
	}
	s.moveTo(saved.x, saved.y)
	saved.x, saved.y, saved.atEdge = s.x, s.y, false
	s.cursor = saved
}

// tab moves over that many tab stops, backwards if the count is negative.
func (s *Screen) tab(count int) {
	step := 1
	if count < 0 {
		step, count, s.atEdge = -1, -count, false
	}
	for count > 0 && s.x+step >= 0 && s.x+step < s.columns {
		s.x += step
		if s.isTabStop(s.x) {
			count--
		}
	}
}
