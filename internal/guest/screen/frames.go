package screen

import (
	"slices"
	"strings"
	"unicode"
)

// frames is how a Text deals with a screen that is cleared, or drawn as a whole.
//
// Such a frame is held until the next one is known. If that is much the same, it is a
// redraw, and only the lines that have moved out at the top are written. If not, the
// frame is written. Either way, lines that an earlier frame gave are left out.
type frames struct {
	frame int // counts them
	held  []line
	// queued are the new lines that have scrolled away since, and must wait for held.
	queued []line
	// isRepeating says that the last frame was a redraw.
	isRepeating bool
	// doubt is how many more new lines in a row it takes to show that a redraw is over.
	doubt int
	// isSkipping says that the last line with text was left out, so blank ones are too.
	isSkipping bool
	recent     recentLines
}

const fullDoubt = 8

// endFrame is called with the frame still on the screen. It does nothing for nil.
func (t *Text) endFrame(isCleared bool) {
	if t == nil {
		return
	}
	lines := t.lines()
	if len(lines) == 0 {
		return
	}
	t.settle(lines)
	t.held = lines
	if isCleared {
		for _, r := range t.screen.page.rows {
			r.written = 0
		}
	}
	t.frame++
	t.doubt, t.liveRows = fullDoubt, 0
}

// leavePage keeps the two pages' lines in order. It does nothing for nil.
func (t *Text) leavePage() {
	switch {
	case t == nil:
	case t.screen.isAlternate():
		t.endFrame(false)
		t.settle(nil)
		t.doubt, t.isSkipping = 0, false
	default:
		t.writeRows(t.screen.y)
	}
}

func (t *Text) scrolledAway(r *row) {
	next := t.lineOf(r)
	if t.held == nil {
		t.writeNew(next)
		return
	}
	if next.isWritten || t.isRepeat(next, t.frame) {
		return
	}
	t.queued = append(t.queued, next)
	if len(t.queued) > t.screen.rows {
		t.settle(t.lines())
		t.isRepeating = false
	}
}

// settle writes what is worth keeping of the held frame, now that the screen has other lines.
func (t *Text) settle(current []line) {
	if t.held == nil {
		return
	}
	var lost []line
	lost, t.isRepeating = lostLines(t.held, slices.Concat(t.queued, current))
	doubt, isSkipping := t.doubt, t.isSkipping
	t.isSkipping = false
	for _, next := range slices.CompactFunc(slices.Clone(lost), areFiller) {
		t.doubt = fullDoubt
		if !next.isWritten && !t.isRepeat(next, t.frame-1) {
			t.write(next.text, t.frame-1)
		}
	}
	if len(lost) > 0 {
		t.endLine()
	}
	t.doubt, t.isSkipping = doubt, isSkipping
	for _, next := range t.queued {
		t.write(next.text, t.frame)
	}
	t.held, t.queued = nil, nil
}

// areFiller reports whether two rows only fill the screen, as blank ones and an editor's tildes do.
func areFiller(a, b line) bool { return a.text == b.text && (a.text == "\n" || a.text == "~\n") }

// lostLines returns the lines of a frame that the next does not stand for.
func lostLines(frame, next []line) (lost []line, isRedraw bool) {
	places := map[string]int{}
	for y, l := range slices.Backward(next) {
		places[gist(l.text)] = y
	}
	var all, surviving int
	var gone []line
	for y, l := range frame {
		if strings.TrimSpace(l.text) == "" {
			continue
		}
		all++
		place, survives := places[gist(l.text)]
		if !survives {
			gone = append(gone, l)
			continue
		}
		surviving++
		if place < y && lost == nil && next[place].text == l.text {
			lost = append([]line{}, gone...)
		}
	}
	if surviving*2 < all {
		return frame, false
	}
	return lost, true
}

// gist leaves out what spinners, clocks and progress bars change.
func gist(text string) string {
	if strings.TrimSpace(text) == "" {
		return " "
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }), "")
}

func (t *Text) writeNew(next line) {
	if !next.isWritten && !t.isRepeat(next, t.frame) {
		t.write(next.text, t.frame)
	}
}

// isRepeat reports whether a line of a frame is one that an earlier frame gave.
func (t *Text) isRepeat(next line, frame int) bool {
	switch {
	case t.doubt == 0:
		return false
	case next.text == "\n":
		return t.isSkipping
	}
	first, isKnown := t.recent.find(t.hash(next.text))
	t.isSkipping = isKnown && first < frame
	if t.isSkipping {
		t.doubt = fullDoubt
	} else {
		t.doubt--
	}
	return t.isSkipping
}

// recentLines has the hashes of the lines last written, each with the frame that first gave it.
type recentLines struct{ older, newer map[uint64]int }

func (r *recentLines) find(hash uint64) (frame int, found bool) {
	if frame, found = r.older[hash]; !found {
		frame, found = r.newer[hash]
	}
	return frame, found
}

func (r *recentLines) add(hash uint64, frame int) {
	const half = 1 << 15
	if r.newer == nil || len(r.newer) == half {
		r.older, r.newer = r.newer, map[uint64]int{}
	}
	if _, found := r.newer[hash]; !found {
		r.newer[hash] = frame
	}
}
