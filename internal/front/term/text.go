// Package term writes text for a terminal: tables, progress, and other people's
// text in a form that cannot steer it.
package term

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"paddock/internal/sys/shell"
	"paddock/internal/sys/visible"
)

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

func steersText(r rune) bool { return r != '\n' && r != '\t' && steersTerminal(r) }

// Line drops every control character, so that text from a file or a box can
// neither steer the terminal nor forge a line.
func Line(text string) string { return drop(text, steersTerminal) }

// Text is Line for longer text: newlines and tabs stay.
func Text(text string) string { return drop(text, steersText) }

func drop(text string, unwanted func(rune) bool) string {
	return strings.Map(func(r rune) rune {
		if unwanted(r) {
			return -1
		}
		return r
	}, text)
}

// Quote spells argv as a shell would read it, with control characters shown
// as escapes: what a person approves must be what runs.
func Quote(argv ...string) string {
	words := make([]string, len(argv))
	for i, word := range argv {
		if strings.ContainsFunc(word, steersTerminal) {
			words[i] = escaped(word)
		} else {
			words[i] = shell.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

func escaped(word string) string {
	quoted := fmt.Sprintf("%q", word)
	return "$'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, "'", `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}

// Tilde shortens a path inside the home directory.
func Tilde(path string) string {
	home := strings.TrimSuffix(os.Getenv("HOME"), "/")
	if rest, ok := strings.CutPrefix(path, home); ok && home != "" && (rest == "" || rest[0] == '/') {
		return "~" + rest
	}
	return path
}

// Printf writes a message in which nothing can steer the terminal.
func Printf(w io.Writer, format string, args ...any) {
	_, _ = io.WriteString(w, Text(fmt.Sprintf(format, args...)))
}

// Safe passes bytes to a file or pipe unchanged. On a terminal it cleans them
// as Text does.
func Safe(w io.Writer) io.Writer {
	if !IsTerminal(w) {
		return w
	}
	return transform.NewWriter(w, runes.Remove(runes.Predicate(steersText)))
}

// Visible is Safe for code under review: on a terminal, a character that could
// steer it is spelled out, not dropped, since it may be the point of the change.
func Visible(w io.Writer) io.Writer {
	if !IsTerminal(w) {
		return w
	}
	return visible.NewWriter(w)
}

// Section prints a title over indented rows of text that is under review, or
// nothing if there are no rows.
func Section(w io.Writer, title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	Printf(w, "%s\n", title)
	table := NewTable()
	for _, row := range rows {
		cells := []string{""}
		for _, cell := range row {
			cells = append(cells, visible.Line(cell))
		}
		table.Row(cells...)
	}
	_ = table.Print(w)
}

// Column makes a row of each line.
func Column(lines []string) [][]string { return slices.Collect(slices.Chunk(lines, 1)) }
