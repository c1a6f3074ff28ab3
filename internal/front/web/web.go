// Package web is the review page: plain HTML without scripts, behind a secret
// link, on a loopback port of its own that no workspace is given.
package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"log"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

//go:embed pages.html style.css
var assets embed.FS

// A Page serves reviews at one address.
type Page struct {
	projects *project.Store
	reviews  *review.Service
	address  string
	// The secret is in the path. A cookie would go to every port on this
	// host, and workspaces serve some of those.
	secret string
	pages  *template.Template
	mux    *http.ServeMux
}

// New makes the page with a fresh secret, for a listener at address.
func New(projects *project.Store, reviews *review.Service, address string) controller.Page {
	p := &Page{projects: projects, reviews: reviews, address: address, secret: project.NewSecret(), mux: http.NewServeMux()}
	p.pages = template.Must(template.New("").Funcs(template.FuncMap{
		"root":   func() string { return "/" + p.secret },
		"link":   p.path,
		"line":   visible.Line,
		"text":   visible.Text,
		"abbrev": forge.Abbrev,
		"ago":    func(t time.Time) string { return strings.ToLower(units.HumanDuration(time.Since(t))) + " ago" },
	}).ParseFS(assets, "pages.html"))
	route := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		p.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				render(p, w, refusal.Status(err), "failure", err.Error())
			}
		})
	}
	p.mux.Handle("GET /{secret}/style.css", http.StripPrefix("/"+p.secret, http.FileServerFS(assets)))
	route("GET /{secret}/{$}", p.index)
	route("GET /{secret}/{project}/{number}", func(w http.ResponseWriter, r *http.Request) error { return p.show(w, r, nil) })
	route("POST /{secret}/{project}/{number}", p.act)
	return p
}

func (p *Page) path(id review.ID) string {
	return fmt.Sprintf("/%s/%s/%d", p.secret, id.Project, id.Number)
}

// Link is the address of a review or, without a number, of the list.
func (p *Page) Link(id review.ID) string {
	if id.Number == 0 {
		return "http://" + p.address + "/" + p.secret + "/"
	}
	return "http://" + p.address + p.path(id)
}

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	secret, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	origin := r.Header.Get("Origin")
	switch {
	case r.Host != p.address && r.Host != strings.Replace(p.address, "127.0.0.1", "localhost", 1):
		http.Error(w, "This page answers only at "+p.address+".", http.StatusForbidden)
	case origin != "http://"+r.Host && (origin != "" || r.Method == http.MethodPost):
		http.Error(w, "This request came from another site.", http.StatusForbidden)
	case !project.SameSecret(secret, p.secret):
		http.Error(w, "This link is not valid. Run `dim review web` for a new one.", http.StatusForbidden)
	default:
		p.mux.ServeHTTP(w, r)
	}
}

func render[T any](p *Page, w http.ResponseWriter, status int, page string, data T) {
	var html bytes.Buffer
	if err := p.pages.ExecuteTemplate(&html, page, data); err != nil {
		log.Print(err)
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(html.Bytes())
}

type indexPage struct {
	All      bool
	Projects []projectReviews
}

type projectReviews struct {
	Name, Problem string
	Reviews       []review.Review
}

func (p *Page) index(w http.ResponseWriter, r *http.Request) error {
	projects, err := p.projects.List()
	if err != nil {
		return err
	}
	page := indexPage{All: r.URL.Query().Has("all")}
	for _, listed := range projects {
		section := projectReviews{Name: listed.Name}
		if section.Reviews, err = p.reviews.List(r.Context(), listed.Name, page.All); err != nil {
			section.Problem = err.Error()
		}
		page.Projects = append(page.Projects, section)
	}
	render(p, w, http.StatusOK, "index", page)
	return nil
}

func reviewID(r *http.Request) review.ID {
	number, _ := strconv.Atoi(r.PathValue("number"))
	return review.ID{Project: r.PathValue("project"), Number: number}
}

// show renders a review, with the failure of what was just tried, if any.
func (p *Page) show(w http.ResponseWriter, r *http.Request, failure error) error {
	detail, err := p.reviews.Show(r.Context(), reviewID(r))
	if err != nil {
		return err
	}
	page, err := layOut(r.Context(), detail, r.URL.Query())
	if err != nil {
		return err
	}
	status := http.StatusOK
	if failure != nil {
		status, page.Failure, page.Draft = refusal.Status(failure), failure.Error(), r.PostFormValue("body")
	}
	render(p, w, status, "review", page)
	return nil
}

func (p *Page) act(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, action := r.Context(), r.PostFormValue("action")
	q := review.Request{ID: reviewID(r), Commit: r.PostFormValue("commit"), On: r.PostFormValue("on"), Squash: action == "squash", Body: strings.ReplaceAll(r.PostFormValue("body"), "\r\n", "\n")}
	if q.Commit == "" {
		return refusal.New("the form names no commit: load the review again")
	}
	switch action {
	case "comment":
		_, err = p.reviews.Comment(ctx, forge.Actor{}, q)
	case "approve":
		_, err = p.reviews.Approve(ctx, q)
	case "reject":
		_, err = p.reviews.Reject(ctx, q)
	case "close":
		_, err = p.reviews.Close(ctx, q)
	case "merge", "squash":
		_, err = p.reviews.Merge(ctx, q)
	default:
		return refusal.New("unknown action %q", action)
	}
	if err != nil {
		return p.show(w, r, err)
	}
	http.Redirect(w, r, p.path(q.ID), http.StatusSeeOther)
	return nil
}
