package screen

import (
	"bytes"
	"slices"
)

// mostBacklog is how far a terminal may fall behind before it gets a repaint in place of what it missed.
const mostBacklog = 512 << 10

// A View is what one attached terminal shows.
//
// A terminal of the screen's size gets a replay, and then the output as it comes. One
// of another size gets the screen painted anew, cut or padded, whenever it asks. So
// does one that has fallen behind, and therefore none holds up the program.
type View struct {
	screen        *Screen
	width, height int
	// isLive says that the terminal lacks only the backlog.
	isLive    bool
	backlog   []byte
	spare     []byte
	isChanged bool
	news      []byte
	hint      string

	// What the terminal has been given.
	isStarted   bool
	historyEnd  int
	isAlternate bool
	settings    string // empty if unknown
	title       string
}

// NewView attaches a terminal.
func (s *Screen) NewView(size Size) *View {
	v := &View{screen: s}
	v.Resize(size)
	s.views = append(s.views, v)
	return v
}

// Close detaches the terminal.
func (v *View) Close() {
	v.screen.views = slices.DeleteFunc(v.screen.views, func(other *View) bool { return other == v })
	v.backlog, v.spare, v.news = nil, nil, nil
}

// Resize says that the terminal has changed its size. The screen keeps its own.
func (v *View) Resize(size Size) {
	if width, height := size.cells(); width != v.width || height != v.height {
		v.width, v.height = width, height
		v.fallBehind()
	}
}

// SetHint shows a few ASCII words over the top right corner, or none. It reports whether that is a change.
func (v *View) SetHint(hint string) bool {
	if hint == v.hint {
		return false
	}
	v.hint = hint
	v.fallBehind()
	return true
}

// IsLive is false while each Next is a whole screen, and so should be paced.
func (v *View) IsLive() bool { return v.isLive }

// fits reports whether the program's own output is right for the terminal.
func (v *View) fits() bool {
	return v.width == v.screen.columns && v.height == v.screen.rows && v.hint == ""
}

func (v *View) fallBehind() { v.isLive, v.backlog, v.isChanged = false, nil, true }

func (v *View) add(output []byte) {
	switch {
	case len(output) == 0:
	case v.isLive && len(v.backlog) < mostBacklog:
		v.backlog = append(v.backlog, output...)
	default:
		v.fallBehind()
	}
}

// Next returns what brings the terminal up to date, or nothing if it is. The result
// stays valid until the next call, whatever is written to the screen meanwhile.
func (v *View) Next() []byte {
	var next []byte
	switch {
	case v.isLive:
		next = v.backlog
		v.backlog, v.spare = v.spare[:0], v.backlog
		v.settings = ""
	case v.isChanged:
		next = append(v.paint(), v.news...)
		v.news = nil
		v.isLive, v.isChanged, v.isStarted = v.fits(), false, true
	}
	v.historyEnd, v.isAlternate, v.title = v.screen.history.end, v.screen.isAlternate(), v.screen.title
	return next
}

// Replay paints the screen and its history, and sets its modes, on a terminal of the same
// size. What that showed before scrolls into its own history.
func (s *Screen) Replay() []byte {
	v := View{screen: s, width: s.columns, height: s.rows}
	return v.paint()
}

// noKeys empties the stack of Kitty's keyboard flags.
const noKeys = "\x1b[<8u\x1b[=0;1u"

func (v *View) paint() []byte {
	s := v.screen
	p := &painting{Screen: s, width: v.width, height: v.height}
	p.add(csi("?", "h", wholeFrame))
	if !v.isStarted {
		p.add("\r" + string(bytes.Repeat([]byte("\n"), v.height)))
	}
	// Sent again, a setting can bring a report, that a redraw, and so on without end.
	settings := s.main.keys.sequences() + choose(s.isAlternate(), "/"+s.alternate.keys.sequences(), "/") + string(s.appendSettings(nil))
	needsSettings := settings != v.settings || v.isAlternate != s.isAlternate()
	v.settings = settings
	resetKeys := choose(v.isStarted && s.usedKittyKeys, noKeys, "")

	if needsSettings || v.fits() || !s.isAlternate() {
		if v.isAlternate {
			p.add(resetKeys + "\x1b[?1049l")
		}
		v.paintMain(p)
		if needsSettings {
			p.add(resetKeys + s.main.keys.sequences())
		}
		if s.isAlternate() {
			p.saveCursor(&s.main, "\x1b[?1049h")
			p.add(resetKeys + s.alternate.keys.sequences())
		}
	}
	first := p.firstRow(s.page, s.y)
	if s.isAlternate() {
		p.wipe()
		p.paintRows(s.alternate.rows[first:])
	}
	if needsSettings {
		p.add(choose(v.isStarted, "\x1b[>4m\x1b[0 q\x1b[20l", ""))
		p.out = s.appendSettings(p.out)
	}
	if s.title != v.title {
		p.add(osc("2;" + s.title))
	}
	if width := len(v.hint) + 2; v.hint != "" && width < v.width {
		p.add(csi("", "H", 1, v.width-width+1) + "\x1b[7m " + v.hint + " \x1b[0m")
	}
	if v.fits() {
		p.paintDrawing()
	} else {
		p.add(csi("", "H", s.y-first+1, s.x+1))
	}
	p.add(csi("?", "l", wholeFrame))
	return p.out
}

// paintMain starts with the history that the terminal lacks.
func (v *View) paintMain(p *painting) {
	s := v.screen
	p.wipe()
	missed := s.history.since(v.historyEnd)
	p.out = append(p.out, missed...)
	if len(missed) > 0 && !bytes.HasSuffix(missed, []byte("\n")) {
		p.add("\r\n")
	}
	cursorRow := s.y
	if s.isAlternate() {
		cursorRow = min(s.main.saved.y, s.rows-1)
	}
	p.paintRows(s.main.rows[p.firstRow(&s.main, cursorRow):])
}
