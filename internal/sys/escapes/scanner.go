// Package escapes cuts a terminal's output into text, control characters and whole
// escape sequences. What is malformed or too long is left out. The output is taken
// to be UTF-8.
package escapes

import (
	"bytes"
	"encoding/binary"
	"unicode"
	"unicode/utf8"
)

const (
	bell       = 0x07
	cancel     = 0x18
	substitute = 0x1a
	escape     = 0x1b
	del        = 0x7f

	// LongestFunction is the length beyond which a sequence without a string is left out.
	LongestFunction = 1 << 10
)

// The bytes that follow ESC to start a longer sequence.
const (
	ControlSequence    = '['
	SystemCommand      = ']'
	DeviceControl      = 'P'
	ApplicationCommand = '_'
	WindowName         = 'k' // of screen and tmux
	privacyMessage     = '^'
	startOfString      = 'X'
)

// A Handler takes the pieces in order. Each sequence is whole, from its ESC. No slice outlasts the call.
type Handler interface {
	// Text has whole characters, and perhaps stray bytes from 0xA0 up.
	Text(text []byte)
	Control(character byte)
	// Escape is a short sequence, such as ESC 7.
	Escape(sequence []byte)
	// Function is a sequence that starts with ESC [.
	Function(sequence []byte)
	// String is a sequence such as ESC ] and its body, which lies between those two bytes and the terminator.
	String(sequence, body []byte)
}

type state int

const (
	inText      state = iota
	inEscape          // after ESC
	inFunction        // after ESC [
	inString          // after ESC ] and its like
	atStringEnd       // after an ESC in a string
)

// A Scanner finds the same pieces however the output is split, except that text may come in more parts.
type Scanner struct {
	to            Handler
	longestString int
	state         state
	// pending is the unfinished sequence, from its ESC, or an unfinished character.
	pending []byte
	tooLong bool
}

// NewScanner returns one that leaves out strings longer than longestString.
func NewScanner(to Handler, longestString int) *Scanner {
	return &Scanner{to: to, longestString: longestString}
}

// Scan takes the next part of the output.
func (s *Scanner) Scan(output []byte) {
	for len(output) > 0 {
		length := 0
		if len(s.pending) == 0 {
			length = s.takeWhole(output)
		}
		if length == 0 {
			s.take(output[0])
			length = 1
		}
		output = output[length:]
	}
}

// takeWhole is the quick way for the common pieces. It returns the length of the one that it took, if any.
func (s *Scanner) takeWhole(output []byte) int {
	switch first := output[0]; {
	case first >= ' ':
		length := textLength(output)
		if length > 0 {
			s.to.Text(output[:length])
		}
		return length
	case first != escape:
		s.to.Control(first)
		return 1
	case len(output) < 3 || output[1] != ControlSequence:
		return 0
	}
	for i := 2; i < min(len(output), LongestFunction) && output[i] >= ' ' && output[i] < del; i++ {
		if output[i] >= '@' {
			s.to.Function(output[:i+1])
			return i + 1
		}
	}
	return 0
}

// textLength counts the bytes of the valid, printable characters at the start of output.
func textLength(output []byte) int {
	length := 0
	for {
		length += ASCIILength(output[length:])
		if length == len(output) || output[length] < utf8.RuneSelf {
			return length
		}
		character, size := utf8.DecodeRune(output[length:])
		if size == 1 || character < 0xa0 {
			return length
		}
		length += size
	}
}

// ASCIILength counts the printable ASCII characters at the start of text.
func ASCIILength(text []byte) int {
	const each = 0x0101010101010101
	length := 0
	for ; length+8 <= len(text); length += 8 {
		// A byte's high bit is set by the first term if it is below a space, and by the others from DEL up.
		word := binary.LittleEndian.Uint64(text[length:])
		if ((word-' '*each)|(word+each)|word)&(0x80*each) != 0 {
			break
		}
	}
	for length < len(text) && text[length] >= ' ' && text[length] < del {
		length++
	}
	return length
}

func (s *Scanner) take(b byte) {
	switch s.state {
	case inText:
		s.takeText(b)
	case inEscape, inFunction:
		s.takeSequence(b)
	case inString:
		s.takeString(b)
	case atStringEnd:
		s.takeStringEnd(b)
	}
}

// reset forgets what is pending, and gives back the room that a picture took.
func (s *Scanner) reset() {
	s.state, s.pending, s.tooLong = inText, s.pending[:0], false
	if cap(s.pending) > 64<<10 {
		s.pending = nil
	}
}

func (s *Scanner) collect(b byte, limit int) {
	if len(s.pending) >= limit {
		s.tooLong = true
		return
	}
	s.pending = append(s.pending, b)
}

func (s *Scanner) takeText(b byte) {
	switch {
	case len(s.pending) > 0 || (b >= ' ' && b != del):
		s.takeCharacter(b)
	case b == escape:
		s.state = inEscape
		s.pending = append(s.pending, b)
	default:
		s.to.Control(b)
	}
}

// takeCharacter collects a character. Those from 0x80 to 0x9F, as code points or
// as stray bytes, are other spellings of ESC [, ESC ] and so on, and never get through.
func (s *Scanner) takeCharacter(b byte) {
	s.pending = append(s.pending, b)
	if !utf8.FullRune(s.pending) {
		return
	}
	character, size := utf8.DecodeRune(s.pending)
	switch {
	case character == utf8.RuneError && s.pending[0] < 0xa0:
		s.to.Text([]byte(string(utf8.RuneError)))
	case !unicode.IsControl(character):
		s.to.Text(s.pending[:size])
	}
	// Something is left only after invalid UTF-8, and it may start anything.
	rest := bytes.Clone(s.pending[size:])
	s.reset()
	for _, b := range rest {
		s.take(b)
	}
}

func (s *Scanner) takeSequence(b byte) {
	justBegun := len(s.pending) == 1
	switch {
	case b == escape || b == cancel || b == substitute || b > del:
		s.reset()
		s.takeText(b)
	case b == del:
	case b < ' ':
		s.to.Control(b) // terminals act on these at once, and go on with the sequence
	case justBegun && b == ControlSequence:
		s.state = inFunction
		s.collect(b, LongestFunction)
	case justBegun && startsString(b):
		s.state = inString
		s.collect(b, LongestFunction)
	default:
		s.collect(b, LongestFunction)
		if b >= '@' || (s.state == inEscape && b >= '0') {
			s.endSequence()
		}
	}
}

func startsString(b byte) bool {
	switch b {
	case SystemCommand, DeviceControl, ApplicationCommand, WindowName, privacyMessage, startOfString:
		return true
	}
	return false
}

func (s *Scanner) endSequence() {
	switch {
	case s.tooLong:
	case s.state == inFunction:
		s.to.Function(s.pending)
	default:
		s.to.Escape(s.pending)
	}
	s.reset()
}

func (s *Scanner) takeString(b byte) {
	isCommand := s.pending[1] == SystemCommand
	switch {
	case b == escape:
		s.state = atStringEnd
	case b == bell && isCommand:
		s.endString("\a")
	case b == cancel || b == substitute:
		s.reset()
	default:
		s.collect(b, s.longestString)
		if isCommand && isConsolePalette(s.pending[2:]) {
			s.reset()
		}
	}
}

// isConsolePalette knows the two commands of Linux's console that have no
// terminator. Waiting for one would swallow the text that follows.
func isConsolePalette(body []byte) bool {
	return (len(body) == 1 && body[0] == 'R') || (len(body) == len("Pnrrggbb") && body[0] == 'P')
}

func (s *Scanner) takeStringEnd(b byte) {
	switch {
	case b == '\\':
		s.endString("\x1b\\")
	case b == escape && bytes.HasPrefix(s.pending, []byte("\x1bPtmux;")):
		// A passthrough doubles each ESC that it wraps, and is one string with all of them.
		s.state = inString
	default:
		// The string was broken off by another sequence.
		s.reset()
		s.takeText(escape)
		s.take(b)
	}
}

func (s *Scanner) endString(terminator string) {
	if !s.tooLong {
		bodyEnd := len(s.pending)
		s.pending = append(s.pending, terminator...)
		s.to.String(s.pending, s.pending[2:bodyEnd])
	}
	s.reset()
}
