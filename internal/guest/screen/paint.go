package screen

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

const withLinks, withoutLinks = true, false

func trimSpaces(text []byte) []byte { return bytes.TrimRight(text, " ") }

func (s *Screen) appendCharacter(out []byte, character rune) []byte {
	switch {
	case character == secondHalf:
		return out
	case character <= blank:
		return append(out, ' ')
	case character > firstCluster:
		return append(out, s.cluster(character)...)
	}
	return utf8.AppendRune(out, character)
}

func (s *Screen) appendPlain(out []byte, cells []cell) []byte {
	for _, c := range cells {
		out = s.appendCharacter(out, c.character)
	}
	return out
}

// appendStyled starts and ends in the plain style.
func (s *Screen) appendStyled(out []byte, cells []cell, links bool) []byte {
	var pen style
	var index uint32
	for len(cells) > 0 {
		c := cells[0]
		if c.style != index {
			next := s.tables.styles.at(c.style)
			if !links {
				next.link = ""
			}
			out = appendChange(out, pen, next)
			pen, index = next, c.style
		}
		out = slices.Grow(out, len(cells))
		count := copyASCII(out[len(out):len(out)+len(cells)], cells, index)
		out = out[:len(out)+count]
		if count == 0 {
			out = s.appendCharacter(out, c.character)
		}
		cells = cells[max(count, 1):]
	}
	if index == 0 {
		return out
	}
	return appendChange(out, pen, style{})
}

// copyASCII copies the characters at the start of cells that are ASCII and of one style, and counts them.
func copyASCII(to []byte, cells []cell, style uint32) int {
	to = to[:len(cells)]
	for x, c := range cells {
		if c.style != style || uint32(c.character-1) >= utf8.RuneSelf-1 {
			return x
		}
		to[x] = byte(c.character)
	}
	return len(cells)
}

// A painting is the bytes that show a screen on a terminal of some size.
type painting struct {
	*Screen
	out           []byte
	width, height int
}

func (p *painting) add(sequences string) { p.out = append(p.out, sequences...) }

// plainPen undoes whatever would change how text is drawn.
const plainPen = "\x1b[0m\x1b]8;;\x1b\\\x1b(B\x1b)B\x0f\x1b[4l\x1b[?6l\x1b[?7h"

// wipe avoids the sequences for a whole screen, at which some terminals add it to their history.
func (p *painting) wipe() {
	p.add(plainPen + "\x1b[r\x1b[H\x1b[2K\x1b[B\x1b[J\x1b[H")
}

// firstRow is the top row that shows. A terminal that is too short gets the rows around the cursor.
func (p *painting) firstRow(shown *page, cursorRow int) int {
	return clamp(used(shown.rows)-p.height, max(cursorRow+1-p.height, 0), cursorRow)
}

// paintRows fills the terminal's height from its cursor on, so all that came before scrolls away.
func (p *painting) paintRows(rows []*row) {
	rows = rows[:min(len(rows), p.height)]
	for y := range p.height {
		wrapped := y > 0 && y < len(rows) && p.wrapsInto(rows[y-1], rows[y])
		if y > 0 && !wrapped {
			p.add("\r\n")
		}
		if y >= len(rows) {
			continue
		}
		cells := rows[y].cells
		if len(cells) > p.width {
			isCut := cells[p.width].character == secondHalf
			cells = cells[:p.width]
			if isCut {
				cells = cells[:p.width-1]
			}
		}
		p.out = p.appendStyled(p.out, cells, withLinks)
		if wrapped && len(cells) < p.width {
			p.add("\x1b[K") // the terminal may have filled the row with the background of its first character
		}
	}
}

// wrapsInto reports whether the terminal will by itself go from one row to the next, and so know them for one line.
func (p *painting) wrapsInto(r, next *row) bool {
	if !r.wraps || p.width != p.columns || len(next.cells) == 0 {
		return false
	}
	startsWide := len(next.cells) > 1 && next.cells[1].character == secondHalf
	return len(r.cells) == p.width || (len(r.cells) == p.width-1 && startsWide)
}

// placeCursor needs the plain pen, and the scrolling region set if the cursor is relative to it.
func (p *painting) placeCursor(c cursor, shown *page) {
	x, y := min(c.x, p.columns-1), min(c.y, p.rows-1)
	cells := shown.rows[y].cells
	if c.relative {
		p.add(csi("?", "h", relativeRows))
		y = max(y-p.top, 0)
	}
	// Only printing leaves a cursor at the edge.
	switch {
	case c.atEdge && len(cells) == p.columns:
		if cells[x].character == secondHalf {
			x--
		}
		p.add(csi("", "H", y+1, x+1))
		p.out = p.appendStyled(p.out, cells[x:], withLinks)
	case c.atEdge:
		p.add(csi("", "H", y+1, x+1) + " ")
	default:
		p.add(csi("", "H", y+1, x+1))
	}
	p.out = appendChange(p.out, style{}, c.pen)
	p.add(choose(c.graphics[0], "\x1b(0", "") + choose(c.graphics[1], "\x1b)0", "") + choose(c.shifted == 1, "\x0e", ""))
}

// saveCursor has the terminal save a page's saved cursor, by the given sequence.
func (p *painting) saveCursor(shown *page, sequence string) {
	saved, top := shown.saved, p.top
	saved.atEdge = false
	p.top = 0 // the terminal has no region yet
	p.placeCursor(saved, shown)
	p.top = top
	p.add(sequence + plainPen)
}

// paintDrawing gives a terminal of the screen's size all that the program's next output relies on.
func (p *painting) paintDrawing() {
	if p.tabStops != nil {
		p.add("\x1b[3g")
		for x, isSet := range p.tabStops[:p.columns] {
			p.add(choose(isSet, csi("", "G\x1bH", x+1), ""))
		}
	}
	p.saveCursor(p.page, "\x1b7")
	if p.top > 0 || p.bottom < p.rows-1 {
		p.add(csi("", "r", p.top+1, p.bottom+1))
	}
	p.placeCursor(p.cursor, p.page)
	p.add(choose(p.noWrap, "\x1b[?7l", "") + choose(p.inserting, "\x1b[4h", "") + choose(p.newLine, "\x1b[20h", ""))
}
