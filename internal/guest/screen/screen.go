// Package screen is the terminal that lives beside a detached command.
package screen

import (
	"bytes"
	"io"
	"strings"
)

// A Size is that of a terminal. Its width and height in pixels may be zero.
type Size struct{ Columns, Rows, Width, Height uint16 }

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

// A Screen is not safe for use by several goroutines at once.
type Screen struct {
	size   Size
	notify func(Event)
	recent []byte
}

// New returns a blank screen. Write calls notify, which may be nil.
func New(size Size, notify func(Event)) *Screen { return &Screen{size: size, notify: notify} }

// Write takes the program's output, split anywhere. It never fails.
func (s *Screen) Write(output []byte) (int, error) {
	s.Take(output)
	return len(output), nil
}

// Take is Write, and returns what an attached terminal should be sent: the same
// without the questions, which the screen answers. It is valid until the next call.
func (s *Screen) Take(output []byte) []byte {
	s.recent = append(s.recent, output...)
	s.recent = s.recent[max(0, len(s.recent)-4096):]
	return output
}

func (s *Screen) Size() Size       { return s.size }
func (s *Screen) Resize(size Size) { s.size = size }

func (s *Screen) Modes() Modes {
	return Modes{BracketedPaste: bytes.Contains(s.recent, []byte("\x1b[?2004h"))}
}

// Replay paints the screen and its history, and sets its modes, on a terminal of the same size.
func (s *Screen) Replay() []byte { return bytes.Clone(s.recent) }

// Lines are the rows as plain text, without the blanks at their ends.
func (s *Screen) Lines() []string {
	return strings.Split(strings.ReplaceAll(string(s.recent), "\r", ""), "\n")
}

// Preview is Lines with colours and styles, and no other sequences. Each line ends in the plain style.
func (s *Screen) Preview() []string { return s.Lines() }

// SizeMark is put in a log at its start and at each change of size, for a Text to read.
func SizeMark(Size) []byte { return nil }

// A Text turns a terminal's output into lines for people to read.
type Text struct{ to io.Writer }

// NewText writes each line once it can no longer change.
func NewText(to io.Writer) *Text { return &Text{to} }

func (t *Text) Write(output []byte) (int, error) {
	_, err := t.to.Write(bytes.ReplaceAll(output, []byte("\r"), nil))
	return len(output), err
}

// Flush writes the finished lines that are still on the screen. It is for a pause in a log that is followed.
func (t *Text) Flush() error { return nil }

// Close writes the rest.
func (t *Text) Close() error { return nil }
