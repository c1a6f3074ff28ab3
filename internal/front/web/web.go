// Package web is the review page of dabs and dim. It is served behind a secret
// link, on a loopback port of its own that no box is given.
//
// The files in static/ draw it, from the JSON that the routes under /-/ give.
package web

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"paddock/internal/sys/refusal"
)

// With Trusted Types and no policy for them, the browser refuses to turn any string into markup or script.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'none'; frame-ancestors 'none'; base-uri 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const largestRequest = 2 << 20

// A Page serves a Source at one address.
type Page struct {
	source  Source
	address string
	// The secret is in the path. A cookie would go to every port on this
	// host, and boxes serve some of those.
	secret    string
	routes    *http.ServeMux
	snapshots snapshots
}

// New makes the page with a fresh secret, for a listener at address.
func New(source Source, address string) *Page {
	p := &Page{source: source, address: address, secret: rand.Text(), routes: http.NewServeMux()}
	p.routes.HandleFunc("GET /{id...}", p.serveFrame)
	p.routes.HandleFunc("GET /-/page.css", serveStyle)
	p.routes.HandleFunc("GET /-/page.js", serveScript)
	p.routes.Handle("GET /-/list", answer(p.list))
	p.routes.Handle("GET /-/change", answer(p.open))
	p.routes.Handle("GET /-/status", answer(p.status))
	p.routes.Handle("GET /-/log", answer(p.log))
	p.routes.Handle("POST /-/act", answer(p.act))
	p.routes.Handle("POST /-/draft", answer(p.saveDraft))
	p.routes.Handle("GET /-/view", answerInView(p, describeView))
	p.routes.Handle("GET /-/patches", answerInView(p, patchesOf))
	p.routes.Handle("GET /-/lines", answerInView(p, wholeFile))
	p.routes.Handle("GET /-/colours", answerInView(p, coloursOf))
	p.routes.Handle("GET /-/dependencies", answerInView(p, dependenciesOf))
	p.routes.Handle("GET /-/image", p.sendInView(sendImage))
	p.routes.Handle("GET /-/plain", p.sendInView(sendPlainPatch))
	return p
}

// Link is the address of a change or, with no ID, of the list.
func (p *Page) Link(id string) string {
	link := url.URL{Scheme: "http", Host: p.address, Path: p.root() + id}
	return link.String()
}

func (p *Page) root() string { return "/" + p.secret + "/" }

// Close frees the changes that are held open.
func (p *Page) Close() { p.snapshots.closeAll() }

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	secret, _, hasPath := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	origin := r.Header.Get("Origin")
	switch {
	case r.Host != p.address && r.Host != strings.Replace(p.address, "127.0.0.1", "localhost", 1):
		refuse(w, "This page answers only at "+p.address+".", "")
	case origin != "http://"+r.Host && (origin != "" || r.Method == http.MethodPost):
		refuse(w, "This request came from another site.", "")
	case subtle.ConstantTimeCompare([]byte(secret), []byte(p.secret)) != 1:
		refuse(w, "This link is incomplete, or is from an earlier run. A new one is printed by", p.source.Words().Command)
	case !hasPath:
		http.Redirect(w, r, p.root(), http.StatusFound)
	default:
		r.Body = http.MaxBytesReader(w, r.Body, largestRequest)
		http.StripPrefix("/"+p.secret, p.routes).ServeHTTP(w, r)
	}
}

// answer serves a function's result, or its error, as JSON.
func answer[T any](serve func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := serve(r)
		if err != nil {
			sendError(w, err)
			return
		}
		sendJSON(w, http.StatusOK, result)
	}
}

func sendError(w http.ResponseWriter, err error) {
	sendJSON(w, refusal.Status(err), map[string]Text{"error": Text(err.Error())})
}

func sendJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the browser may have gone
}

func readJSON[T any](r *http.Request) (value T, err error) {
	if err := json.NewDecoder(r.Body).Decode(&value); err != nil {
		return value, refusal.New("the request cannot be read: %w", err)
	}
	return value, nil
}
