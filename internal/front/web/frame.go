package web

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/http"

	"paddock/internal/sys/refusal"
)

const documentStart = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
`

// serveFrame sends an empty document. Its script draws the list, a change, or the news that there is no such change.
func (p *Page) serveFrame(w http.ResponseWriter, r *http.Request) {
	words := p.source.Words()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprintf(w, `%s<title>%s</title>
<link rel="stylesheet" href="%s-/page.css">
<script type="module" src="%[3]s-/page.js"></script>
<body data-program="%[2]s" data-plural="%[4]s" data-command="%[5]s">
<noscript>This page needs JavaScript.</noscript>
<p class="loading">Loading…</p>
`, documentStart, words.Program, p.root(), words.Plural, words.Command)
	id := r.PathValue("id")
	if id == "" || r.URL.Query().Has("attempts") {
		return
	}
	// The change is worked out while the browser loads the rest.
	_ = http.NewResponseController(w).Flush()
	var first struct {
		Change *opened `json:"change,omitempty"`
		Error  Text    `json:"error,omitempty"`
		Status int     `json:"status,omitempty"`
	}
	if change, err := p.openChange(r, id); err != nil {
		first.Error, first.Status = Text(err.Error()), refusal.Status(err)
	} else {
		first.Change = &change
	}
	data, _ := json.Marshal(first) // this escapes "<", so no text in it can end the element
	fmt.Fprintf(w, "<script type=\"application/json\" id=\"first\">%s</script>\n", data)
}

// refuse answers someone who may not know the secret, and so cannot be told where the style sheet is.
func refuse(w http.ResponseWriter, reason, command string) {
	const style = "body{background:Canvas}main{font:16px/1.5 system-ui,sans-serif;max-width:36em;margin:15vh auto;padding:0 1em}"
	digest := sha256.Sum256([]byte(style))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src data:; frame-ancestors 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+"'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusForbidden)
	fmt.Fprintf(w, "%s<title>No access</title><style>%s</style><main><h1>No access</h1><p>%s <code>%s</code></p></main>\n",
		documentStart, style, html.EscapeString(reason), html.EscapeString(command))
}
