package process

import "testing"

func TestAScreenFromAfarHasOnlyStyles(t *testing.T) {
	const line = "\x1b[1;38:5:9mred\x1b[m \x1b[2J\x1b]52;c;?\a\x1b[>4;2m\n"
	cleaned := Screen{Lines: []string{"a\x1b[mb"}, Styled: []string{line}}.Cleaned()
	if want := "\x1b[1;38:5:9mred\x1b[m <U+001B>[2J<U+001B>]52;c;?<U+0007><U+001B>[>4;2m<U+000A>"; cleaned.Styled[0] != want {
		t.Errorf("the styled line is %q, want %q", cleaned.Styled[0], want)
	}
	if want := "a<U+001B>[mb"; cleaned.Lines[0] != want {
		t.Errorf("the plain line is %q, want %q", cleaned.Lines[0], want)
	}
}
