package term

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestClip(t *testing.T) {
	for _, c := range []struct {
		text  string
		width int
		want  string
	}{
		{"short", 5, "short"},
		{"longer", 5, "long…"},
		{"税率税率", 6, "税率…"},
		{"\x1b[31mred text", 4, "\x1b[31mred\x1b[0m…"},
		{"\x1b]0;title\a\x1b[2J", 20, "]0;title[2J"},
		{"any", 0, ""},
	} {
		if got := Clip(c.text, c.width); got != c.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", c.text, c.width, got, c.want)
		}
	}
	if got, want := Wrap("one two three four five", 9, 2), []string{"one two", "three fo…"}; !slices.Equal(got, want) {
		t.Errorf("Wrap gave %q, want %q", got, want)
	}
}

func TestAnyTextFitsAndCannotSteer(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", " ", "税", "e\u0301", "👍", "\x1b", "[", "31", "m", "\x1b[1m", "\x1b[2J", "\n", "\u009b", "\u202e", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		text, width := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), ""), rapid.IntRange(1, 12).Draw(t, "width")
		for _, line := range append(Wrap(OneLine(text), width, 3), Clip(text, width), Pad(text, width)) {
			if plain := Unstyled(line); Width(line) > width || Line(plain) != plain {
				t.Fatalf("%q came out as %q", text, line)
			}
		}
	})
}
