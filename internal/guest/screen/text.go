package screen

import (
	"bufio"
	"hash/maphash"
	"io"
	"strings"
)

// SizeMark is put in a log at its start and at each change of size, for a Text to read.
func SizeMark(size Size) []byte {
	columns, rows := size.cells()
	return []byte(csi("", "t", 8, rows, columns))
}

// A Text turns a terminal's output into lines for people to read.
//
// It plays the output on a screen, and writes each row as it scrolls away. So plain lines
// come out as they were, and what is redrawn in place gives only its last state. A program
// may also clear the screen and draw it again: see frames.go for what is kept of that.
type Text struct {
	screen *Screen
	to     *bufio.Writer
	seed   maphash.Seed
	// isMidLine says that the last row written had no line end.
	isMidLine bool
	// liveRows is how many rows at the bottom the program last went back to change, when so many had scrolled.
	liveRows, scrolledThen int
	frames
}

// A line is the text of a row, with a line end unless the row wraps.
type line struct {
	text      string
	isWritten bool
}

// NewText writes each line once it can no longer change.
func NewText(to io.Writer) *Text {
	// Without a mark, nothing can have relied on where lines wrap.
	t := &Text{screen: New(Size{Columns: mostColumns, Rows: 100}, nil), to: bufio.NewWriterSize(to, 32<<10), seed: maphash.MakeSeed()}
	t.screen.text = t
	return t
}

func (t *Text) Write(output []byte) (int, error) {
	_, _ = t.screen.Write(output)
	if err := t.to.Flush(); err != nil {
		return 0, err
	}
	return len(output), nil
}

// Flush writes the finished lines that are still on the screen. It is for a pause in a log that is followed.
func (t *Text) Flush() error {
	s := t.screen
	if s.scrolled-t.scrolledThen > s.rows {
		t.liveRows = 0
	}
	// A program that keeps clearing the screen has not finished any of it.
	if !s.isAlternate() && !t.isRepeating {
		t.writeRows(clamp(max(used(s.main.rows), s.y)-t.liveRows, 0, s.y))
	}
	return t.to.Flush()
}

// Close writes the rest.
func (t *Text) Close() error {
	s := t.screen
	if s.isAlternate() {
		t.leavePage()
	} else {
		t.settle(t.lines())
		t.writeRows(max(used(s.main.rows), s.y))
	}
	t.endLine()
	return t.to.Flush()
}

// writeRows writes the top rows of the main screen, ahead of their scrolling away.
func (t *Text) writeRows(count int) {
	if count > 0 || len(t.queued) > 0 {
		t.settle(t.lines())
	}
	for _, r := range t.screen.main.rows[:count] {
		next := t.lineOf(r)
		t.writeNew(next)
		r.written = t.hash(next.text)
	}
}

func (t *Text) noteRise(y int) {
	s := t.screen
	if !s.isAlternate() {
		t.liveRows = max(used(s.main.rows), s.y) - y
		t.scrolledThen = s.scrolled
	}
}

func (t *Text) hash(text string) uint64 { return maphash.String(t.seed, text) }

func (t *Text) write(text string, frame int) {
	_, _ = t.to.WriteString(text) // Flush reports the error
	t.isMidLine = !strings.HasSuffix(text, "\n")
	t.recent.add(t.hash(text), frame)
}

func (t *Text) endLine() {
	if t.isMidLine {
		t.write("\n", t.frame)
	}
}

func (t *Text) lineOf(r *row) line {
	cells := r.content()
	text := make([]byte, 0, 256)
	inTab := false
	for _, c := range cells {
		inTab = c.character == tabStart || (inTab && c.character == tabRest)
		switch {
		case c.character == tabStart:
			text = append(text, '\t')
		case !inTab:
			text = t.screen.appendCharacter(text, c.character)
		}
	}
	// Spaces are a plain line's own, but only padding in what is drawn.
	if !r.wraps && (t.liveRows > 0 || t.screen.isAlternate()) {
		text = trimSpaces(text)
	}
	if !r.wraps {
		text = append(text, '\n')
	}
	result := line{text: string(text)}
	result.isWritten = r.written != 0 && r.written == t.hash(result.text)
	return result
}

// lines are those of the page that shows, down to the last that has text.
func (t *Text) lines() []line {
	rows := t.screen.page.rows
	lines := make([]line, used(rows))
	for y := range lines {
		lines[y] = t.lineOf(rows[y])
	}
	return lines
}

// keepTab prints a tab at the end of a line as a character, and reports whether it did.
func (t *Text) keepTab() bool {
	s := t.screen
	if s.isAlternate() || (s.x < len(s.row().cells) && !s.atEdge) {
		return false
	}
	s.makeRoom(1)
	cells, _ := s.place(min(8-s.x%8, s.columns-s.x))
	for x := range cells {
		cells[x] = cell{character: tabRest}
	}
	cells[0].character = tabStart
	return true
}

// resize keeps the rows as they are, since wrapping them anew would lose their tabs and what is known of them.
func (t *Text) resize(size Size) {
	s := t.screen
	columns, rows := size.cells()
	if columns == s.columns && rows == s.rows {
		return
	}
	for _, p := range []*page{&s.main, &s.alternate} {
		at := &p.saved
		if p == s.page {
			at = &s.cursor
		}
		for len(p.rows) > rows && max(used(p.rows), at.y+1) > rows {
			if p == &s.main {
				s.remember(p.rows[0])
			}
			p.rows, at.y = p.rows[1:], max(at.y-1, 0)
		}
		p.rows = append(p.rows, newRows(rows)...)[:rows]
	}
	s.columns, s.rows, s.top, s.bottom = columns, rows, 0, rows-1
	next := s.row().columnAfter(s.cursor)
	s.x, s.atEdge = min(next, columns-1), next >= columns
}
