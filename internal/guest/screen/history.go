package screen

import (
	"slices"

	"paddock/internal/sys/escapes"
)

// historyHalf is the least that is kept of what has scrolled away. At most twice that is.
const historyHalf = 256 << 10

// history is the bytes that paint the rows above the screen. A row that wraps has no
// line end, so they suit a terminal of any width.
type history struct {
	older, newer []byte
	// end counts the bytes ever added.
	end int
}

func (h *history) clear() { h.older, h.newer = h.older[:0], h.newer[:0] }

// since returns what is kept of the bytes added after end had that value.
func (h *history) since(end int) []byte {
	wanted := h.end - end
	if wanted <= len(h.newer) {
		return slices.Clone(h.newer[len(h.newer)-wanted:])
	}
	return slices.Concat(h.older[max(len(h.older)+len(h.newer)-wanted, 0):], h.newer)
}

// remember takes a row that leaves the top of the screen.
func (s *Screen) remember(r *row) {
	s.scrolled++
	if s.text != nil {
		s.text.scrolledAway(r)
		return
	}
	h := &s.history
	if len(h.newer) >= historyHalf {
		h.older, h.newer = h.newer, h.older[:0]
	}
	// Growing by steps would leave garbage, and end with room that is never used.
	if size := len(h.newer); size > historyHalf/16 && cap(h.newer) < historyHalf {
		h.newer = slices.Grow(h.newer, historyHalf+historyHalf/32-size)
	}
	before := len(h.newer)
	h.newer = s.appendStyled(h.newer, r.content(), withLinks)
	if !r.wraps {
		h.newer = append(h.newer, '\r', '\n')
	}
	h.end += len(h.newer) - before
}

// Resize wraps the main screen's lines anew. The alternate screen is only cut, since its program will redraw it.
func (s *Screen) Resize(size Size) {
	s.size = size
	columns, rows := size.cells()
	if columns == s.columns && rows == s.rows {
		return
	}
	before, shown := s.drawing, s.page
	mainCursor := &before.cursor
	if s.isAlternate() {
		mainCursor = &s.main.saved
	}
	s.rewrap(columns, rows, mainCursor)
	if shown == &s.alternate {
		lost := max(before.y+1-rows, 0)
		s.alternate.rows = s.alternate.rows[lost:]
		before.y -= lost
		before.x, before.atEdge = min(before.x, columns-1), false
	}
	s.alternate.rows = slices.Concat(s.alternate.rows, newRows(rows))[:rows]
	for _, r := range s.alternate.rows {
		r.cut(columns)
	}
	before.top, before.bottom = 0, rows-1
	s.drawing, s.page = before, shown
	for _, view := range s.views {
		view.historyEnd = s.history.end // a terminal wraps its own history anew
		view.fallBehind()
	}
}

// rewrap prints the main screen again at another size, and moves a cursor along with its text.
func (s *Screen) rewrap(columns, rows int, at *cursor) {
	old := s.main.rows
	at.y = min(at.y, len(old)-1)
	// The text before and after the cursor, of which a screen that was full also gets back its history.
	var before, after []byte
	if at.y == len(old)-1 {
		before = s.history.since(0)
		s.history.clear()
	}
	count := max(used(old), at.y+1)
	for y, r := range old[:count] {
		cells, out := r.content(), &after
		switch {
		case y < at.y:
			out = &before
		case y == at.y:
			x := r.columnAfter(*at)
			r.extend(x)
			before = s.appendStyled(before, r.cells[:x], withLinks)
			cells = cells[min(x, len(cells)):]
		}
		*out = s.appendStyled(*out, cells, withLinks)
		if !r.wraps && y < count-1 {
			*out = append(*out, '\r', '\n')
		}
	}

	s.columns, s.rows = columns, rows
	s.main.rows, s.page, s.drawing = newRows(rows), &s.main, drawing{bottom: rows - 1}
	passed := s.passed
	scanner := escapes.NewScanner(interpreter{s}, longestString)
	scanner.Scan(before)
	at.x, at.atEdge = s.x, s.atEdge
	cursorRow, scrolled := s.y, s.scrolled
	scanner.Scan(after)
	at.y = max(cursorRow-(s.scrolled-scrolled), 0)
	s.passed = passed
}

// columnAfter counts the cells that lie before the next character at a cursor in this row.
func (r *row) columnAfter(at cursor) int {
	if at.atEdge || (at.x < len(r.cells) && r.cells[at.x].character == secondHalf) {
		return at.x + 1
	}
	return at.x
}
