package term

// A Style is a colour or weight, as the parameters of the sequence that selects it.
// The colours are those of the terminal's own palette, so they suit its theme.
type Style string

// The styles.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Reverse Style = "7"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Cyan    Style = "36"
)

const reset = "\x1b[0m"

// Paint returns text in the style.
func (s Style) Paint(text string) string {
	if s == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + reset
}

// Painter is Paint if styled, and else leaves text as it is.
func Painter(styled bool) func(Style, string) string {
	if styled {
		return Style.Paint
	}
	return func(_ Style, text string) string { return text }
}
