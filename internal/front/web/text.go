package web

import (
	"encoding/json"
	"strings"

	"paddock/internal/change"
	"paddock/internal/sys/visible"
)

// A Line is text that reaches the browser on one line, with its hidden characters spelled out.
type Line string

func (l Line) MarshalText() ([]byte, error) { return []byte(visible.Line(string(l))), nil }

// A Text is a Line that may have several.
type Text string

func (t Text) MarshalText() ([]byte, error) { return []byte(visible.Text(string(t))), nil }

// Lines converts each of the texts.
func Lines(texts []string) []Line {
	lines := make([]Line, len(texts))
	for i, text := range texts {
		lines[i] = Line(text)
	}
	return lines
}

// Warnings words a change's warnings for the page, which has a box to tick where a command has a flag.
func Warnings(warnings []string) []Line {
	lines := Lines(warnings)
	for i, line := range lines {
		lines[i] = Line(strings.Replace(string(line), "--squash leaves", "squashing leaves", 1))
	}
	return lines
}

// LineComments reach the browser with their hidden characters spelled out.
type LineComments []change.LineComment

func (batch LineComments) MarshalJSON() ([]byte, error) {
	spelled := make([]change.LineComment, len(batch))
	for i, c := range batch {
		c.Path, c.Code, c.Text = visible.Line(c.Path), spellCode(c.Code), visible.Text(c.Text)
		spelled[i] = c
	}
	return json.Marshal(spelled)
}

// spellCode also shows a byte order mark, so that adding one does not look like no change.
func spellCode(text string) string {
	return strings.ReplaceAll(visible.Code(text), "\ufeff", "<U+FEFF>")
}

// codeLine splits a line of a file into what is shown and the name of its ending, unless that is LF.
func codeLine(raw string) (text, ending string) {
	text, isEnded := strings.CutSuffix(raw, "\n")
	if !isEnded {
		return spellCode(text), "none"
	}
	if text, isCRLF := strings.CutSuffix(text, "\r"); isCRLF {
		return spellCode(text), "crlf"
	}
	return spellCode(text), ""
}

func codeLines(content []byte) []string {
	lines := []string{}
	for raw := range strings.Lines(string(content)) {
		text, _ := codeLine(raw)
		lines = append(lines, text)
	}
	return lines
}
