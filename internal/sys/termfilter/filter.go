// Package termfilter stands between a box's output and the user's terminal. It
// lets through text and the sequences that programs draw with, and drops the
// rest: a terminal can also read the clipboard, transfer files and run commands.
//
// Terminals disagree about malformed sequences. So the filter writes only whole,
// well-formed ones, and the terminal is never left in the middle of a sequence
// that another write could complete. The terminal is taken to speak UTF-8.
package termfilter

import (
	"bytes"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	bell       = 0x07
	cancel     = 0x18
	substitute = 0x1a
	escape     = 0x1b
	del        = 0x7f

	// Sequences beyond these lengths are dropped. A string may collect a picture.
	longestControl = 1 << 10
	longestString  = 16 << 20
)

// The bytes that follow ESC to start a longer sequence.
const (
	controlSequence    = '['
	systemCommand      = ']'
	deviceControl      = 'P'
	applicationCommand = '_'
	windowName         = 'k' // of screen and tmux
	privacyMessage     = '^'
	startOfString      = 'X'
)

type state int

const (
	inText      state = iota
	inEscape          // after ESC
	inControl         // after ESC [
	inString          // after ESC ] and its like
	atStringEnd       // after an ESC in a string
)

// A Filter is a writer that passes on only what is allowed. A sequence may be
// split over any number of writes. One goroutine may write at a time.
type Filter struct {
	to       io.Writer
	keyboard *Keyboard
	state    state
	// pending is the unfinished sequence, from its ESC, or an unfinished character.
	pending []byte
	tooLong bool
	allowed []byte // what the current write has yielded so far
}

// New filters what is written to a terminal. With a nil keyboard, the clipboard
// can never be written.
func New(to io.Writer, keyboard *Keyboard) *Filter {
	return &Filter{to: to, keyboard: keyboard}
}

// IfTerminal is New for a writer that is a terminal. It returns any other as it is.
func IfTerminal(to io.Writer, keyboard *Keyboard) io.Writer {
	file, isFile := to.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return to
	}
	return New(to, keyboard)
}

// Write makes at most one write to the terminal.
func (f *Filter) Write(output []byte) (int, error) {
	f.allowed = f.allowed[:0]
	for _, b := range output {
		f.take(b)
	}
	if len(f.allowed) == 0 {
		return len(output), nil
	}
	if _, err := f.to.Write(f.allowed); err != nil {
		return 0, err
	}
	return len(output), nil
}

func (f *Filter) take(b byte) {
	switch f.state {
	case inText:
		f.takeText(b)
	case inEscape, inControl:
		f.takeSequence(b)
	case inString:
		f.takeString(b)
	case atStringEnd:
		f.takeStringEnd(b)
	}
}

// reset forgets what is pending.
func (f *Filter) reset() {
	f.state, f.pending, f.tooLong = inText, f.pending[:0], false
}

func (f *Filter) collect(b byte, limit int) {
	if len(f.pending) >= limit {
		f.tooLong = true
		return
	}
	f.pending = append(f.pending, b)
}

func (f *Filter) takeText(b byte) {
	switch {
	case len(f.pending) > 0 || b >= utf8.RuneSelf:
		f.takeCharacter(b)
	case b == escape:
		f.state = inEscape
		f.pending = append(f.pending, b)
	case b >= ' ' || isAllowedControl(b):
		f.allowed = append(f.allowed, b)
	}
}

// takeCharacter collects a character beyond ASCII. Those from 0x80 to 0x9F, as
// code points or as stray bytes, are other spellings of ESC [, ESC ] and so on.
func (f *Filter) takeCharacter(b byte) {
	f.pending = append(f.pending, b)
	if !utf8.FullRune(f.pending) {
		return
	}
	character, size := utf8.DecodeRune(f.pending)
	switch {
	case size == 1 && f.pending[0] < 0xa0:
		f.allowed = utf8.AppendRune(f.allowed, utf8.RuneError)
	case !unicode.IsControl(character):
		f.allowed = append(f.allowed, f.pending[:size]...)
	}
	// Something is left only after invalid UTF-8, and it may start anything.
	rest := bytes.Clone(f.pending[size:])
	f.reset()
	for _, b := range rest {
		f.take(b)
	}
}

func (f *Filter) takeSequence(b byte) {
	justBegun := len(f.pending) == 1
	switch {
	case b == escape || b == cancel || b == substitute || b > del:
		f.reset()
		f.takeText(b)
	case b < ' ' || b == del:
		// Terminals act on these at once, and go on with the sequence.
		if isAllowedControl(b) {
			f.allowed = append(f.allowed, b)
		}
	case justBegun && b == controlSequence:
		f.state = inControl
		f.collect(b, longestControl)
	case justBegun && startsString(b):
		f.state = inString
		f.collect(b, longestControl)
	default:
		f.collect(b, longestControl)
		if b >= '@' || (f.state == inEscape && b >= '0') {
			f.endSequence()
		}
	}
}

func startsString(b byte) bool {
	switch b {
	case systemCommand, deviceControl, applicationCommand, windowName, privacyMessage, startOfString:
		return true
	}
	return false
}

func (f *Filter) endSequence() {
	switch {
	case f.tooLong:
	case f.state == inControl:
		f.allowed = append(f.allowed, allowedPartOfControl(string(f.pending))...)
	case isAllowedEscape(string(f.pending[1:])):
		f.allowed = append(f.allowed, f.pending...)
	}
	f.reset()
}

func (f *Filter) takeString(b byte) {
	isCommand := f.pending[1] == systemCommand
	switch {
	case b == escape:
		f.state = atStringEnd
	case b == bell && isCommand:
		f.endString("\a")
	case b == cancel || b == substitute:
		f.reset()
	default:
		f.collect(b, longestString)
		if isCommand && isConsolePalette(f.pending[2:]) {
			f.reset()
		}
	}
}

// isConsolePalette knows the two commands of Linux's console that have no
// terminator. Waiting for one would swallow the text that follows.
func isConsolePalette(body []byte) bool {
	return (len(body) == 1 && body[0] == 'R') || (len(body) == len("Pnrrggbb") && body[0] == 'P')
}

func (f *Filter) takeStringEnd(b byte) {
	switch {
	case b == '\\':
		f.endString("\x1b\\")
	case b == escape && bytes.HasPrefix(f.pending, []byte("\x1bPtmux;")):
		// A passthrough doubles each ESC that it wraps, and is dropped with all of them.
		f.state = inString
	default:
		// The string was broken off by another sequence.
		f.reset()
		f.takeText(escape)
		f.take(b)
	}
}

func (f *Filter) endString(terminator string) {
	if !f.tooLong && isAllowedString(f.pending[1], string(f.pending[2:]), f.keyboard) {
		f.allowed = append(f.allowed, f.pending...)
		f.allowed = append(f.allowed, terminator...)
	}
	f.reset()
}
