package visible

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"é\t語\r\n":            "é\t語\r\n",
		"a\rb\x1b[2J\x00\x7f": "a<U+000D>b<U+001B>[2J<U+0000><U+007F>",
		"\u202e\u200b\u2028":  "<U+202E><U+200B><U+2028>",
		"\U000e0041\u3164":    "<U+E0041><U+3164>",
		"\xff\u009b":          "<FF><U+009B>",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestAStreamGivesTheSameHoweverItIsCut(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "\n", "\x1b", "\xe2", "\x80", "\xae", "\x8b", "é", "\xf3\xa0", "\x81"})
	rapid.Check(t, func(t *rapid.T) {
		pieces := append(rapid.SliceOf(piece).Draw(t, "pieces"), "\n")
		var got strings.Builder
		w := NewWriter(&got)
		for _, piece := range pieces {
			_, _ = w.Write([]byte(piece))
		}
		if want := Text(strings.Join(pieces, "")); got.String() != want {
			t.Fatalf("got %q, want %q", got.String(), want)
		}
	})
}
