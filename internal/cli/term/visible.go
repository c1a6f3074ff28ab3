package term

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"
)

// Visible is Safe for code under review: on a terminal, a character that could
// steer it is spelled out, not dropped, since it may be the point of the change.
func Visible(w io.Writer) io.Writer {
	if !IsTerminal(w) {
		return w
	}
	return &speller{to: w}
}

type speller struct {
	to      io.Writer
	partial []byte // a character whose other bytes are still to come
}

func (s *speller) Write(data []byte) (int, error) {
	var out bytes.Buffer
	rest := append(s.partial, data...) //nolint:gocritic // partial is replaced below
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if steersText(r) {
			fmt.Fprintf(&out, "<%U>", r)
		} else {
			out.WriteRune(r)
		}
		rest = rest[size:]
	}
	s.partial = bytes.Clone(rest)
	_, err := out.WriteTo(s.to)
	return len(data), err
}
