package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
)

//go:embed static
var static embed.FS

const documentStart = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
`

// serveFrame sends the same empty document for every address. Its script draws
// the list, a change, or the news that there is no such change.
func (p *Page) serveFrame(w http.ResponseWriter, r *http.Request) {
	words := p.source.Words()
	var page strings.Builder
	page.WriteString(documentStart)
	fmt.Fprintf(&page, "<title>%s</title>\n", words.Program)
	// The change is worked out while the scripts load, and they do not wait to be found one by one.
	if id := r.PathValue("id"); id != "" && !r.URL.Query().Has("attempts") {
		fmt.Fprintf(&page, "<link rel=\"preload\" as=\"fetch\" crossorigin href=\"%s-/change?id=%s\">\n", p.root(), url.QueryEscape(id))
	}
	files, _ := static.ReadDir("static") // they are in the program
	for _, file := range files {
		relation := map[string]string{".css": "stylesheet", ".js": "modulepreload"}[path.Ext(file.Name())]
		fmt.Fprintf(&page, "<link rel=\"%s\" href=\"%s-/static/%s\">\n", relation, p.root(), file.Name())
	}
	fmt.Fprintf(&page, "<script type=\"module\" src=\"%s-/static/main.js\"></script>\n", p.root())
	fmt.Fprintf(&page, "<body data-program=\"%s\" data-plural=\"%s\" data-command=\"%s\">\n", words.Program, words.Plural, words.Command)
	page.WriteString("<noscript>This page needs JavaScript.</noscript>\n")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, page.String())
}

func (p *Page) serveStatic(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	kind := map[string]string{".css": "text/css", ".js": "text/javascript"}[path.Ext(name)]
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	// The secret in the address is new with each run, so a copy cannot go stale.
	w.Header().Set("Cache-Control", "private, max-age=86400, immutable")
	_, _ = w.Write(content)
}

// refuse answers someone who may not know the secret, and so cannot be told where the style sheets are.
func refuse(w http.ResponseWriter, reason, command string) {
	const style = "main{font:16px/1.5 system-ui,sans-serif;max-width:36em;margin:15vh auto;padding:0 1em}"
	digest := sha256.Sum256([]byte(style))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; img-src data:; frame-ancestors 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(digest[:])+"'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusForbidden)
	fmt.Fprintf(w, "%s<title>No access</title><style>%s</style><main><h1>No access</h1><p>%s <code>%s</code></p></main>\n",
		documentStart, style, html.EscapeString(reason), html.EscapeString(command))
}
