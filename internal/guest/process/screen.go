package process

import (
	"strings"

	"paddock/internal/guest/terminal"
	"paddock/internal/sys/visible"
)

// A Screen is what a terminal shows.
type Screen struct {
	Size terminal.Size `json:"size"`
	// Lines are its rows as text, from the top.
	Lines []string `json:"lines"`
	// Styled are the same rows with their colours. They hold no other control sequence.
	Styled []string `json:"styled"`
}

// Cleaned keeps those promises for a Screen from a source that is not trusted.
func (s Screen) Cleaned() Screen {
	cleaned := Screen{Size: s.Size}
	for _, line := range s.Lines {
		cleaned.Lines = append(cleaned.Lines, visible.Line(line))
	}
	for _, line := range s.Styled {
		cleaned.Styled = append(cleaned.Styled, onlyStyles(line))
	}
	return cleaned
}

func onlyStyles(line string) string {
	const introducer = "\x1b["
	parts := strings.Split(line, introducer)
	for i, part := range parts {
		parts[i] = visible.Line(part)
		switch {
		case i == 0:
		case strings.HasPrefix(strings.TrimLeft(part, "0123456789;:"), "m"):
			parts[i] = introducer + parts[i]
		default:
			parts[i] = visible.Line(introducer) + parts[i]
		}
	}
	return strings.Join(parts, "")
}
