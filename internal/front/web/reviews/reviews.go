// Package reviews serves the review page over dim's reviews.
package reviews

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	"paddock/internal/change"
	"paddock/internal/dim/ci"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/front/web"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/refusal"
)

type source struct {
	projects *project.Store
	reviews  *review.Service
	runs     *ci.Service
}

type page struct{ *web.Page }

// NewPage is a controller.NewPage.
func NewPage(projects *project.Store, reviews *review.Service, runs *ci.Service, address string) controller.Page {
	return page{web.New(source{projects, reviews, runs}, address)}
}

func (p page) ReviewLink(id review.ID) string {
	if id.Number == 0 {
		return p.Link("")
	}
	return p.Link(pathOf(id))
}

func pathOf(id review.ID) string { return fmt.Sprintf("%s/%d", id.Project, id.Number) }

// parsePath refuses what names no project, before that reaches a file's name.
func (s source) parsePath(path string) (review.ID, error) {
	name, digits, _ := strings.Cut(path, "/")
	number, _ := strconv.Atoi(digits)
	id := review.ID{Project: name, Number: number}
	projects, err := s.projects.List()
	if err != nil {
		return id, err
	}
	for _, listed := range projects {
		if listed.Name == name && number > 0 && pathOf(id) == path {
			return id, nil
		}
	}
	return id, refusal.NotFound("There is no review %s.", path)
}

func (source) Words() web.Words {
	return web.Words{
		Program: "dim", Command: "dim review web", Plural: "Reviews", Some: "Open", All: "All",
		Empty: "Nothing to review. A push with `-o review` opens one, and it then appears here.",
	}
}

func (s source) List(ctx context.Context, all bool) ([]web.Entry, error) {
	projects, err := s.projects.List()
	var entries []web.Entry
	for _, listed := range projects {
		summaries, err := s.reviews.Summaries(ctx, listed.Name, all)
		if err != nil {
			// One damaged project must not hide the reviews of the others.
			entries = append(entries, web.Entry{
				Title: web.Line(listed.Name), Detail: web.Line(err.Error()), State: web.NewTag(web.Bad, "unreadable"), Needs: "Its reviews cannot be listed",
			})
		}
		for _, summary := range summaries {
			entries = append(entries, listedEntry(summary))
		}
	}
	return entries, err
}

func (s source) Open(ctx context.Context, path string) (*web.Change, error) {
	id, err := s.parsePath(path)
	if err != nil {
		return nil, err
	}
	d, err := s.reviews.Show(ctx, id)
	if refusal.Status(err) == http.StatusNotFound {
		return nil, refusal.NotFound("There is no review %s.", path)
	} else if err != nil {
		return nil, err
	}
	if err := s.reviews.MarkRead(ctx, d.Review); err != nil {
		return nil, err
	}
	return &web.Change{
		Status: statusOf(d), Set: d.Set(),
		Since:     func(ctx context.Context, look string) (*change.Set, []string, error) { return s.since(ctx, d, look) },
		DraftFile: filepath.Join(s.projects.DataDir(id.Project), "drafts", strconv.Itoa(id.Number)+".json"),
	}, nil
}

// lookOf names the last verdict by its place among the comments.
func lookOf(r review.Review) string {
	last, _ := r.LastLook()
	for i, c := range r.Comments {
		if c.Verdict != "" && c.Time.Equal(last.Time) {
			return strconv.Itoa(i + 1)
		}
	}
	return ""
}

func (s source) since(ctx context.Context, d review.Detail, look string) (*change.Set, []string, error) {
	// The verdict may have been given after d was read.
	now, err := s.reviews.Show(ctx, d.ID)
	if err != nil {
		return nil, nil, err
	}
	count, err := strconv.Atoi(look)
	if err != nil || count < 1 || count > len(now.Comments) {
		return nil, nil, refusal.NotFound("This review has had no such verdict.")
	}
	d.Comments, d.Warnings = now.Comments[:count], nil
	news, err := s.reviews.SinceLastLook(ctx, d)
	if err != nil {
		return nil, nil, err
	}
	compared := fmt.Sprintf("This is what changed after your verdict on %s, without what came only from %s.", forge.Abbrev(news.Since), d.Into)
	return news.Set(), append([]string{compared}, news.Warnings...), nil
}

func (s source) Log(ctx context.Context, path, run string) (string, error) {
	id, err := s.parsePath(path)
	if err != nil {
		return "", err
	}
	at := ci.Cursor{ID: ci.ID{Project: id.Project}}
	if at.Number, err = strconv.Atoi(run); err != nil {
		return "", refusal.NotFound("There is no CI run %q.", run)
	}
	end := capped.Tail{Limit: web.LongestLog}
	for {
		chunk, err := s.runs.Log(ctx, at)
		if err != nil || len(chunk.Text) == 0 {
			return end.String(), err
		}
		_, _ = end.Write(chunk.Text)
		at = chunk.Next
	}
}
