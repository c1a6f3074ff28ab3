package term

import (
	"strings"
	"testing"
)

func TestProgressOffATerminalKeepsPlainLines(t *testing.T) {
	for all, want := range map[bool]string{false: "step\n  layer  2kB\n", true: "step\n  layer  2kB\n  100%\n  [2Jlast\n"} {
		var out strings.Builder
		p := &Progress{AllOutput: all, out: &out, width: func() int { return 0 }}
		p.Note("step")
		for _, done := range []int64{1000, 2000, 2000} {
			p.Transfer("layer", done, 2000)
		}
		_, _ = p.Write([]byte("1%\r10"))
		_, _ = p.Write([]byte("0%\r\n\x1b[2Jlast"))
		p.Done()
		if out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}

func TestProgressOnATerminalClearsItsBars(t *testing.T) {
	var out strings.Builder
	p := &Progress{out: &out, width: func() int { return 80 }}
	p.Transfer("layer", 1000, 2000)
	p.Note("note")
	p.Done()
	if got := out.String(); !strings.Contains(got, "[============            ]  1kB of 2kB") || !strings.HasSuffix(got, "\x1b[1A\r\x1b[J") {
		t.Errorf("got %q", got)
	}
}
