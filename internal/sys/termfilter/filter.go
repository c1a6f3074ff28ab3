// Package termfilter stands between a box's output and the user's terminal. It
// lets through text and the sequences that programs draw with, and drops the
// rest: a terminal can also read the clipboard, transfer files and run commands.
//
// Terminals disagree about malformed sequences. So the filter writes only whole,
// well-formed ones, and the terminal is never left in the middle of a sequence
// that another write could complete. The terminal is taken to speak UTF-8.
package termfilter

import (
	"io"
	"os"

	"golang.org/x/term"

	"paddock/internal/sys/escapes"
)

// longestString leaves room for a picture.
const longestString = 16 << 20

// A Filter is a writer that passes on only what is allowed. A sequence may be
// split over any number of writes. One goroutine may write at a time.
type Filter struct {
	to      io.Writer
	scanner *escapes.Scanner
	sieve   sieve
}

// New filters what is written to a terminal. With a nil keyboard, the clipboard
// can never be written.
func New(to io.Writer, keyboard *Keyboard) *Filter {
	f := &Filter{to: to, sieve: sieve{keyboard: keyboard}}
	f.scanner = escapes.NewScanner(&f.sieve, longestString)
	return f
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
	f.sieve.allowed = f.sieve.allowed[:0]
	f.scanner.Scan(output)
	if len(f.sieve.allowed) == 0 {
		return len(output), nil
	}
	if _, err := f.to.Write(f.sieve.allowed); err != nil {
		return 0, err
	}
	return len(output), nil
}

// A sieve judges each piece of the output.
type sieve struct {
	keyboard *Keyboard
	allowed  []byte // what the current write has yielded so far
	traces   traces
}

func (s *sieve) Text(text []byte) {
	s.allowed = append(s.allowed, text...)
	s.traces.isMidLine = true
}

func (s *sieve) Control(character byte) {
	if isAllowedControl(character) {
		s.allowed = append(s.allowed, character)
		s.traces.control(character)
	}
}

func (s *sieve) Escape(sequence []byte) {
	if isAllowedEscape(string(sequence[1:])) {
		s.allowed = append(s.allowed, sequence...)
	}
}

func (s *sieve) Function(sequence []byte) {
	if isDrawing(sequence) {
		s.allowed = append(s.allowed, sequence...)
		s.traces.drawing(sequence[len(sequence)-1])
		return
	}
	part := allowedPartOfControl(string(sequence))
	s.allowed = append(s.allowed, part...)
	s.traces.function(part)
}

func (s *sieve) String(sequence, body []byte) {
	text := string(body)
	if !isAllowedString(sequence[1], text, s.keyboard) {
		return
	}
	s.allowed = append(s.allowed, sequence...)
	if sequence[1] == escapes.SystemCommand {
		s.traces.command(text)
	}
}
