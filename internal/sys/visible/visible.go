// Package visible spells out the characters that could steer a terminal, or
// make code read differently from how it runs. Dropping them would hide them
// from a reviewer.
package visible

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Code keeps newlines and tabs.
func Code(text string) string { return string(spell(nil, []byte(text))) }

// Text is Code, but keeps CRLF line ends too.
func Text(text string) string {
	lines := strings.Split(text, "\r\n")
	for i, line := range lines {
		lines[i] = Code(line)
	}
	return strings.Join(lines, "\r\n")
}

// Line is Text for a title or a file name, which must stay one line.
func Line(text string) string {
	return Text(strings.NewReplacer("\n", "<U+000A>", "\t", "<U+0009>").Replace(text))
}

// spell appends text to out.
func spell(out, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, "<%02X>", text[0])
		case hides(r):
			out = fmt.Appendf(out, "<%U>", r)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

func hides(r rune) bool {
	if r <= unicode.MaxLatin1 {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	const zeroWidthSpace, wordJoiner, invisiblePlus = 0x200B, 0x2060, 0x2064
	const firstTag, lastVariationSelector = 0xE0000, 0xE01EF
	return unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point) ||
		r == zeroWidthSpace || (r >= wordJoiner && r <= invisiblePlus) || (r >= firstTag && r <= lastVariationSelector)
}

// NewWriter is Code for a stream.
func NewWriter(to io.Writer) io.Writer { return &writer{to: to} }

type writer struct {
	to      io.Writer
	partial []byte // a character whose other bytes are still to come
}

func (w *writer) Write(data []byte) (int, error) {
	text := append(w.partial, data...) //nolint:gocritic // partial is replaced below
	whole := 0
	for utf8.FullRune(text[whole:]) {
		_, size := utf8.DecodeRune(text[whole:])
		whole += size
	}
	w.partial = text[whole:]
	_, err := w.to.Write(spell(nil, text[:whole]))
	return len(data), err
}
