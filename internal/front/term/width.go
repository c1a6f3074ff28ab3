package term

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// Columns is the width that text for w should fit: its own for a terminal, and else 80.
func Columns(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}

// cutStyle splits off the sequence that selects a style, if text begins with one.
func cutStyle(text string) (style, rest string) {
	parameters, found := strings.CutPrefix(text, "\x1b[")
	rest, ends := strings.CutPrefix(strings.TrimLeft(parameters, "0123456789;:"), "m")
	if !found || !ends {
		return "", text
	}
	return text[:len(text)-len(rest)], rest
}

// Unstyled is a line without its styles.
func Unstyled(text string) string {
	var out strings.Builder
	for text != "" {
		if style, rest := cutStyle(text); style != "" {
			text = rest
			continue
		}
		out.WriteByte(text[0])
		text = text[1:]
	}
	return out.String()
}

// Width counts the columns that a line takes. Styles take none.
func Width(text string) int {
	_, width, _ := clip(text, len(text)*2)
	return width
}

// Clip keeps the styles of a line and as much of its text as fits in width, with
// an ellipsis if that is not all. It drops every other control character.
func Clip(text string, width int) string {
	kept, _, whole := clip(text, width)
	if whole || width < 1 {
		return kept
	}
	kept, _, _ = clip(text, width-1)
	return kept + "…"
}

func clip(text string, most int) (kept string, width int, whole bool) {
	var out strings.Builder
	styled := false
	for text != "" {
		if style, rest := cutStyle(text); style != "" {
			out.WriteString(style)
			text, styled = rest, style != reset
			continue
		}
		cluster, length, columns := firstCharacter(text)
		if width+columns > most {
			break
		}
		out.WriteString(cluster)
		text, width = text[length:], width+columns
	}
	if styled {
		out.WriteString(reset)
	}
	return out.String(), width, text == ""
}

// firstCharacter returns what shows of the first character with its marks, and the bytes and columns that it takes.
func firstCharacter(text string) (shown string, length, columns int) {
	// Most text is plain ASCII, which needs no tables.
	if text[0] >= ' ' && text[0] <= '~' && (len(text) == 1 || text[1] < utf8.RuneSelf) {
		return text[:1], 1, 1
	}
	cluster, _, columns, _ := uniseg.FirstGraphemeClusterInString(text, -1)
	return Line(cluster), len(cluster), columns
}

// Crop is Clip without the ellipsis, for the rows of a screen.
func Crop(text string, width int) string {
	kept, _, _ := clip(text, width)
	return kept
}

// Pad clips a line, or fills it with spaces, to exactly width.
func Pad(text string, width int) string {
	text = Clip(text, width)
	return text + strings.Repeat(" ", max(0, width-Width(text)))
}

// OneLine makes a line of other people's text, in which a break becomes a space.
func OneLine(text string) string { return Line(strings.Join(strings.Fields(text), " ")) }

// Wrap breaks a line between words, into at most so many lines of a width. The last is clipped.
func Wrap(text string, width, most int) (lines []string) {
	for len(lines) < most-1 {
		line, _, whole := clip(text, width)
		if whole || !strings.HasPrefix(text, line) {
			break
		}
		if space := strings.LastIndexByte(text[:len(line)+1], ' '); space > 0 {
			line = text[:space]
		}
		lines, text = append(lines, line), strings.TrimPrefix(text[len(line):], " ")
	}
	return append(lines, Clip(text, width))
}
