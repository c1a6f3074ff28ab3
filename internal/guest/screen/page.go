package screen

import "slices"

// A cell is one column of a row. The zero value is blank.
type cell struct {
	// character is a rune, one of the constants below, or firstCluster plus an index of tables.clusters.
	character rune
	style     uint32 // an index of tables.styles
}

const (
	blank        rune = 0
	secondHalf   rune = -1 // of a wide character
	tabStart     rune = -2 // only a Text keeps tabs
	tabRest      rune = -3
	firstCluster rune = 0x110000
)

type row struct {
	// cells may stop short of the screen's width. The rest is blank.
	cells []cell
	// wraps says that the text goes on in the next row.
	wraps bool
	// written is the hash of what a Text has already written for this row.
	written uint64
}

// A page is the main screen or the alternate one.
type page struct {
	rows  []*row
	saved cursor
	keys  kittyKeys
}

func newPage(height int) page { return page{rows: newRows(height)} }

func newRows(height int) []*row {
	rows := make([]*row, height)
	for y := range rows {
		rows[y] = &row{}
	}
	return rows
}

// used counts the rows down to the last that has anything in it.
func used(rows []*row) int {
	count := len(rows)
	for count > 0 && len(rows[count-1].content()) == 0 {
		count--
	}
	return count
}

// content is the row up to its last character.
func (r *row) content() []cell {
	cells := r.cells
	for len(cells) > 0 && cells[len(cells)-1].character == blank {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// extend makes sure that the row has so many cells.
func (r *row) extend(length int) {
	if missing := length - len(r.cells); missing > 0 {
		r.cells = append(r.cells, make([]cell, missing)...)
	}
}

// split blanks a wide character that lies across the left edge of column x.
func (r *row) split(x int) {
	if x < len(r.cells) && r.cells[x].character == secondHalf {
		r.cells[x-1].character, r.cells[x].character = blank, blank
	}
}

// claim returns the cells from one column up to another, all of which the caller must set.
func (r *row) claim(from, to int) []cell {
	r.split(from)
	r.split(to)
	r.extend(from)
	if to > len(r.cells) {
		r.cells = slices.Grow(r.cells, to-len(r.cells))[:to]
	}
	return r.cells[from:to]
}

// cut drops the cells from column x on.
func (r *row) cut(x int) {
	r.split(x)
	r.cells = r.cells[:min(x, len(r.cells))]
}

// erase blanks the cells from one column up to another, in the pen's background.
func (s *Screen) erase(r *row, from, to int) {
	if to == s.columns {
		r.wraps = false
		to = max(to, len(r.cells)) // a Text keeps rows whole when its screen narrows
	}
	if s.pen.background == 0 && to >= len(r.cells) {
		r.cut(from)
		return
	}
	erased := cell{style: s.styleIndex(style{background: s.pen.background})}
	cells := r.claim(from, to)
	for x := range cells {
		cells[x] = erased
	}
}

func (s *Screen) eraseRows(from, to int) {
	for _, r := range s.page.rows[from:to] {
		s.erase(r, 0, s.columns)
	}
}

func (s *Screen) row() *row { return s.page.rows[s.y] }

func (s *Screen) insertCells(count int) {
	r := s.row()
	count = min(count, s.columns-s.x)
	r.split(s.x)
	r.cut(s.columns - count)
	r.extend(s.x)
	r.cells = slices.Insert(r.cells, s.x, make([]cell, count)...)
	s.erase(r, s.x, s.x+count)
}

func (s *Screen) deleteCells(count int) {
	r := s.row()
	count = min(count, s.columns-s.x)
	r.claim(s.x, s.x+count)
	r.cells = slices.Delete(r.cells, s.x, s.x+count)
	s.erase(r, s.columns-count, s.columns)
}

// scrollUp moves the scrolling region up. What leaves the top of the main screen is history.
func (s *Screen) scrollUp(count int) {
	if s.top == 0 && !s.isAlternate() {
		for _, r := range s.page.rows[:min(count, s.bottom+1)] {
			s.remember(r)
		}
	}
	s.deleteRows(s.top, count)
}

// deleteRows takes rows out at y, and adds blank ones at the bottom of the scrolling region.
func (s *Screen) deleteRows(y, count int) {
	rows := s.page.rows[y : s.bottom+1]
	for range min(count, len(rows)) {
		r := rows[0]
		copy(rows, rows[1:])
		rows[len(rows)-1] = s.renewed(r)
	}
}

func (s *Screen) insertRows(y, count int) {
	rows := s.page.rows[y : s.bottom+1]
	for range min(count, len(rows)) {
		r := rows[len(rows)-1]
		copy(rows[1:], rows)
		rows[0] = s.renewed(r)
	}
}

func (s *Screen) renewed(r *row) *row {
	r.written = 0
	s.erase(r, 0, s.columns)
	return r
}
