package top

import (
	"slices"
	"strings"
	"unicode"

	"paddock/internal/front/term"
)

// A prompt is a line that is being typed. It is for the task that was selected
// when it opened, however the list changes.
type prompt struct {
	label  string
	help   string
	text   []rune
	cursor int
	// choices are texts that Tab goes through.
	choices []string
	submit  func(text string) verb
}

func (p *prompt) set(text string) {
	p.text = []rune(text)
	p.cursor = len(p.text)
}

func (p *prompt) edit(k key) {
	switch k.name {
	case "left":
		p.cursor = max(0, p.cursor-1)
	case "right":
		p.cursor = min(len(p.text), p.cursor+1)
	case "home":
		p.cursor = 0
	case "end":
		p.cursor = len(p.text)
	case "delete":
		p.text = slices.Delete(p.text, p.cursor, min(len(p.text), p.cursor+1))
	case "backspace":
		p.eraseTo(max(0, p.cursor-1))
	case "erase line":
		p.eraseTo(0)
	case "erase word":
		before := strings.TrimRightFunc(string(p.text[:p.cursor]), unicode.IsSpace)
		p.eraseTo(len([]rune(strings.TrimRightFunc(before, func(r rune) bool { return !unicode.IsSpace(r) }))))
	case "tab":
		if len(p.choices) > 0 {
			p.set(p.choices[(slices.Index(p.choices, string(p.text))+1)%len(p.choices)])
		}
	default:
		// Terminals paste a line's end as a carriage return.
		added := []rune(term.Text(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(k.text)))
		p.text = slices.Insert(p.text, p.cursor, added...)
		p.cursor += len(added)
	}
}

func (p *prompt) eraseTo(start int) {
	p.text = slices.Delete(p.text, start, p.cursor)
	p.cursor = start
}

// view scrolls the text so that the cursor stays within the width.
func (p *prompt) view(width int) string {
	show := func(text []rune) string { return strings.NewReplacer("\n", "↵", "\t", " ").Replace(string(text)) }
	label := term.Clip(p.label, width/2) + " "
	start := max(0, p.cursor-width)
	for start < p.cursor && term.Width(label+show(p.text[start:p.cursor])) > width-3 {
		start++
	}
	rest := append(slices.Clone(p.text[p.cursor:min(len(p.text), p.cursor+width)]), ' ')
	return term.Bold.Paint(label) + show(p.text[start:p.cursor]) + term.Reverse.Paint(show(rest[:1])) + show(rest[1:])
}
