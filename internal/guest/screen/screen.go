// Package screen is the terminal that lives beside a detached command. It takes the
// command's output, and can paint the result on any number of real terminals, answer
// the command's questions, and turn a log into readable text. It uses no files,
// processes or clocks.
//
// The emulation is our own because it runs in a box's init, on every byte that the
// command prints. The best library, charmbracelet/x/vt, takes about 6 MB a second,
// which is slower than tmux, and needs 8 kB for each line of history. It adds
// 0.6 ms to each start of dabs. It lacks Kitty's keyboard flags, and cuts a
// title at the byte 0x9C. Here a cell has eight bytes, and history is kept as the
// bytes that paint it. Whatever the output, memory is bounded by the screen's size.
package screen

import (
	"cmp"

	"paddock/internal/sys/escapes"
)

const (
	mostColumns, mostRows = 1000, 500
	// longestString leaves room for a large copy to the clipboard.
	longestString = 1 << 20
	// longestText bounds a title, a link or an event.
	longestText = 4 << 10
)

// A Size is that of a terminal. Its width and height in pixels may be zero.
type Size struct{ Columns, Rows, Width, Height uint16 }

// cells gives the columns and rows that a screen of this size has.
func (s Size) cells() (columns, rows int) {
	return clamp(int(cmp.Or(s.Columns, 80)), 2, mostColumns), clamp(int(cmp.Or(s.Rows, 24)), 1, mostRows)
}

func clamp(n, lowest, highest int) int { return max(lowest, min(n, highest)) }

// An EventKind says what a program has told its terminal.
type EventKind int

const (
	Title        EventKind = iota + 1 // Text is the new title
	Bell                              // has no text
	Notification                      // OSC 9, 99 or 777: Text is the message
	Report                            // OSC 7501: Text is what follows "7501;"
	Answer                            // Text answers a question, and must be typed on the program's terminal
)

// An Event is something that a program said, other than by drawing.
type Event struct {
	Kind EventKind
	Text string
}

// Modes are what someone who types to the program must know.
type Modes struct {
	BracketedPaste bool
	Alternate      bool
	// KittyKeys are the flags of Kitty's keyboard protocol.
	KittyKeys int
}

// A Screen is not safe for use by several goroutines at once, and neither are its views.
type Screen struct {
	size          Size
	columns, rows int
	notify        func(Event)
	scanner       *escapes.Scanner

	main, alternate page
	page            *page // the one that shows
	history         history
	scrolled        int // how many rows have left the top
	tables          tables
	theme           Theme
	// usedKittyKeys is false while there is no need to send their sequences, which a few terminals misread.
	usedKittyKeys bool
	drawing
	settings

	// passed is what the current write has yielded for attached terminals: whole sequences, and no questions.
	passed []byte
	views  []*View
	// text is set if the screen serves only to make readable text.
	text *Text
}

// drawing is all that decides where and how the next character appears.
type drawing struct {
	cursor
	top, bottom int // the rows that scroll, inclusive
	noWrap      bool
	inserting   bool
	newLine     bool // a line feed also returns to the first column
	last        rune // for repeating
}

// A cursor is what a program can save and restore.
type cursor struct {
	x, y int
	// atEdge says that the last column has been written, so the next character starts a new row.
	atEdge   bool
	pen      style
	relative bool    // rows count from the top of the scrolling region
	graphics [2]bool // which of the two character sets draw lines
	shifted  int     // which of them is in use
}

// New returns a blank screen. Write calls notify, which may be nil.
func New(size Size, notify func(Event)) *Screen {
	s := &Screen{size: size, notify: notify}
	s.columns, s.rows = size.cells()
	s.scanner = escapes.NewScanner(interpreter{s}, longestString)
	s.reset()
	return s
}

// reset is what switching a terminal off and on does. The history stays.
func (s *Screen) reset() {
	s.main, s.alternate = newPage(s.rows), newPage(s.rows)
	s.page = &s.main
	s.tables = tables{}
	s.drawing = drawing{bottom: s.rows - 1}
	s.settings.reset()
}

// Write takes the program's output, split anywhere. It never fails.
func (s *Screen) Write(output []byte) (int, error) {
	s.passed = s.passed[:0]
	if cap(s.passed) > longestString/4 {
		s.passed = nil
	}
	s.scan(output)
	for _, view := range s.views {
		view.add(s.passed)
	}
	return len(output), nil
}

func (s *Screen) scan(output []byte) {
	// A fault of ours must cost a picture, and not the box whose init we run in.
	defer func() {
		if recover() != nil {
			s.scanner = escapes.NewScanner(interpreter{s}, longestString)
			s.reset()
		}
	}()
	s.scanner.Scan(output)
}

func (s *Screen) emit(kind EventKind, text string) {
	if s.notify != nil {
		s.notify(Event{kind, text})
	}
}

func (s *Screen) Size() Size { return s.size }

func (s *Screen) Modes() Modes {
	return Modes{BracketedPaste: s.modes[bracketedPaste], Alternate: s.isAlternate(), KittyKeys: s.page.keys.flags}
}

func (s *Screen) isAlternate() bool { return s.page == &s.alternate }

// Lines are the rows as plain text, without the blanks at their ends.
func (s *Screen) Lines() []string {
	lines := make([]string, s.rows)
	for y, r := range s.page.rows {
		lines[y] = string(trimSpaces(s.appendPlain(nil, r.cells)))
	}
	return lines
}

// Preview is Lines with colours and styles, and no other sequences. Each line ends in the plain style.
func (s *Screen) Preview() []string {
	lines := make([]string, s.rows)
	for y, r := range s.page.rows {
		lines[y] = string(trimSpaces(s.appendStyled(nil, r.cells, withoutLinks)))
	}
	return lines
}
