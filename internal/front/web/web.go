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

	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

//go:embed pages.html style.css
var assets embed.FS

// A Site serves the page at one address.
type Site struct {
	projects *project.Store
	reviews  *review.Service
	address  string
	// The secret is in the path. A cookie would go to every port on this
	// host, and workspaces serve some of those.
	secret string
	pages  *template.Template
	mux    *http.ServeMux
}

// New makes a site with a fresh secret, for a listener at address.
func New(projects *project.Store, reviews *review.Service, address string) *Site {
	s := &Site{projects: projects, reviews: reviews, address: address, secret: project.NewSecret(), mux: http.NewServeMux()}
	s.pages = template.Must(template.New("").Funcs(template.FuncMap{
		"root":   func() string { return "/" + s.secret },
		"link":   s.path,
		"line":   visible.Line,
		"text":   visible.Text,
		"abbrev": forge.Abbrev,
		"ago":    func(t time.Time) string { return strings.ToLower(units.HumanDuration(time.Since(t))) + " ago" },
	}).ParseFS(assets, "pages.html"))
	route := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				render(s, w, refusal.Status(err), "failure", err.Error())
			}
		})
	}
	s.mux.Handle("GET /{secret}/style.css", http.StripPrefix("/"+s.secret, http.FileServerFS(assets)))
	route("GET /{secret}/{$}", s.index)
	route("GET /{secret}/{project}/{number}", func(w http.ResponseWriter, r *http.Request) error { return s.show(w, r, nil) })
	route("POST /{secret}/{project}/{number}", s.act)
	return s
}

func (s *Site) path(id review.ID) string {
	return fmt.Sprintf("/%s/%s/%d", s.secret, id.Project, id.Number)
}

// Link is the address of a review or, without a number, of the list.
func (s *Site) Link(id review.ID) string {
	if id.Number == 0 {
		return "http://" + s.address + "/" + s.secret + "/"
	}
	return "http://" + s.address + s.path(id)
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	secret, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	origin := r.Header.Get("Origin")
	switch {
	case r.Host != s.address && r.Host != strings.Replace(s.address, "127.0.0.1", "localhost", 1):
		http.Error(w, "This page answers only at "+s.address+".", http.StatusForbidden)
	case origin != "http://"+r.Host && (origin != "" || r.Method == http.MethodPost):
		http.Error(w, "This request came from another site.", http.StatusForbidden)
	case !project.SameSecret(secret, s.secret):
		http.Error(w, "This link is not valid. Run `dim review web` for a new one.", http.StatusForbidden)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

func render[T any](s *Site, w http.ResponseWriter, status int, page string, data T) {
	var html bytes.Buffer
	if err := s.pages.ExecuteTemplate(&html, page, data); err != nil {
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

func (s *Site) index(w http.ResponseWriter, r *http.Request) error {
	projects, err := s.projects.List()
	if err != nil {
		return err
	}
	page := indexPage{All: r.URL.Query().Has("all")}
	for _, p := range projects {
		section := projectReviews{Name: p.Name}
		if section.Reviews, err = s.reviews.List(r.Context(), p.Name, page.All); err != nil {
			section.Problem = err.Error()
		}
		page.Projects = append(page.Projects, section)
	}
	render(s, w, http.StatusOK, "index", page)
	return nil
}

func reviewID(r *http.Request) review.ID {
	number, _ := strconv.Atoi(r.PathValue("number"))
	return review.ID{Project: r.PathValue("project"), Number: number}
}

// show draws a review, under the failure of what was just tried, if any.
func (s *Site) show(w http.ResponseWriter, r *http.Request, failure error) error {
	detail, err := s.reviews.Show(r.Context(), reviewID(r))
	if err != nil {
		return err
	}
	page, err := s.layOut(r.Context(), detail, r.URL.Query())
	if err != nil {
		return err
	}
	status := http.StatusOK
	if failure != nil {
		status, page.Failure, page.Draft = refusal.Status(failure), failure.Error(), r.PostFormValue("body")
	}
	render(s, w, status, "review", page)
	return nil
}

func (s *Site) act(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, action := r.Context(), r.PostFormValue("action")
	q := review.Request{ID: reviewID(r), Commit: r.PostFormValue("commit"), On: r.PostFormValue("on"), Squash: action == "squash", Body: strings.ReplaceAll(r.PostFormValue("body"), "\r\n", "\n")}
	if q.Commit == "" {
		return refusal.New("the form names no commit: load the review again")
	}
	switch action {
	case "comment":
		_, err = s.reviews.Comment(ctx, forge.Actor{}, q)
	case "approve":
		_, err = s.reviews.Approve(ctx, q)
	case "reject":
		_, err = s.reviews.Reject(ctx, q)
	case "close":
		_, err = s.reviews.Close(ctx, q)
	case "merge", "squash":
		_, err = s.reviews.Merge(ctx, q)
	default:
		return refusal.New("unknown action %q", action)
	}
	if err != nil {
		return s.show(w, r, err)
	}
	http.Redirect(w, r, s.path(q.ID), http.StatusSeeOther)
	return nil
}
