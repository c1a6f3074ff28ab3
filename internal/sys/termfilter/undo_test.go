package termfilter

import (
	"io"
	"testing"
)

func TestUndoTakesBackWhatIsStillSet(t *testing.T) {
	const always = "\x1b[0m\x1b(B\x0f\x1b>\r"
	for output, want := range map[string]string{
		"a line\r\n":                         always,
		"half a line":                        always + "\n",
		"\x1b[?1000;2004h\x1b[?1000l":        "\x1b[?2004l" + always,
		"\x1b[?25l\x1b[>4;2m\x1b[5 q":        "\x1b[0 q\x1b[>4m\x1b[?25h" + always,
		"\x1b[>1u\x1b[>3u\x1b[>3u\x1b[<u":    "\x1b[<2u" + always,
		"\x1b[>1u\x1b[?1049h\x1b[=5u\x1b[Hx": "\x1b[=0;1u\x1b[?1049l\x1b[<1u" + always,
		"\x1b[2;5r\x1b]11;#fff\a\x1b]10;?\a": "\x1b7\x1b[r\x1b8\x1b]111\x1b\\" + always,
	} {
		filter := New(io.Discard, nil)
		_, _ = io.WriteString(filter, output)
		if got := filter.Undo(); got != want+"\x1b[J" {
			t.Errorf("after %q it gives %q, want %q", output, got, want+"\x1b[J")
		}
	}
}
