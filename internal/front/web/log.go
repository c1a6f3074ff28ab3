package web

import (
	"net/http"

	"paddock/internal/front/term"
)

// LongestLog is how much of the end of a check's log is shown.
const LongestLog = 512 << 10

type logText struct {
	Lines []string `json:"lines"`
	IsCut bool     `json:"isCut"`
}

func (p *Page) log(r *http.Request) (logText, error) {
	text, err := p.source.Log(r.Context(), r.FormValue("id"), r.FormValue("log"))
	isCut := len(text) >= LongestLog
	if isCut {
		text = text[len(text)-LongestLog:]
	}
	return logText{codeLines([]byte(term.Unstyled(text))), isCut}, err
}
