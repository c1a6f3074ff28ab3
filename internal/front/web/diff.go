package web

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

// A diff is cut into pages, so that each loads at once however large it is.
const (
	filesPerPage = 100
	linesPerPage = 4000
	maxFileLines = 20_000
	maxPageBytes = 8 << 20
	maxListed    = 10_000
)

type reviewPage struct {
	review.Detail
	Failure, Draft string
	Added, Deleted int
	Listed, Shown  []*fileView
	Flagged        []*fileView
	Page, Pages    int
	Previous, Next string
}

type fileView struct {
	change.File
	Dir, Name string
	Anchor    string
	Href      string
	Note      string // why there are no rows
	Rows      []row
}

type row struct{ Class, Old, New, Text string }

// layOut splits the files into pages, and reads the diff of the page that query asks for.
func layOut(ctx context.Context, d review.Detail, query url.Values) (reviewPage, error) {
	p := reviewPage{Detail: d, Pages: 1}
	// Pages of different commits must never be mistaken for one diff.
	if commit := query.Get("commit"); commit != "" && commit != d.Head {
		p.Failure = fmt.Sprintf("The branch moved from %s to %s while you were reading. This is the first page of the new diff.", forge.Abbrev(commit), forge.Abbrev(d.Head))
	} else {
		p.Page, _ = strconv.Atoi(query.Get("page"))
	}
	p.Page = max(p.Page, 1)
	href := func(page int) string { return fmt.Sprintf("?page=%d&commit=%s", page, d.Head) }
	files, lines := 0, 0
	var paths []string
	for i, file := range d.Files {
		size := file.Added + file.Deleted
		view := &fileView{File: file, Anchor: "f" + strconv.Itoa(i)}
		view.Dir, view.Name = path.Split(file.Path)
		if size > maxFileLines {
			size, view.Note = 0, tooLarge(d)
		}
		if files == filesPerPage || files > 0 && lines+size > linesPerPage {
			p.Pages, files, lines = p.Pages+1, 0, 0
		}
		files, lines, p.Added, p.Deleted = files+1, lines+size, p.Added+file.Added, p.Deleted+file.Deleted
		view.Href = href(p.Pages) + "#" + view.Anchor
		if p.Pages == p.Page {
			view.Href = "#" + view.Anchor
			p.Shown = append(p.Shown, view)
			if view.Note == "" {
				paths = append(paths, file.Path)
			}
			if view.Note == "" && file.OldPath != "" {
				paths = append(paths, file.OldPath)
			}
		}
		if i < maxListed || p.Pages == p.Page {
			p.Listed = append(p.Listed, view)
		}
		if file.Risk != "" {
			p.Flagged = append(p.Flagged, view)
		}
	}
	if p.Page > p.Pages {
		return p, refusal.NotFound("this diff has %d pages", p.Pages)
	}
	if p.Page > 1 {
		p.Previous = href(p.Page - 1)
	}
	if p.Page < p.Pages {
		p.Next = href(p.Page + 1)
	}
	if paths == nil {
		return p, nil
	}
	return p, addRows(ctx, d, p.Shown, paths)
}

func tooLarge(d review.Detail) string {
	return fmt.Sprintf("Too large to show here. Read it with: dim review diff %s %d", d.Project, d.Number)
}

func addRows(ctx context.Context, d review.Detail, views []*fileView, paths []string) error {
	patch, whole, err := d.Patch(ctx, maxPageBytes, paths...)
	if err != nil {
		return err
	}
	if !whole {
		patch = patch[:bytes.LastIndex(patch, []byte("\ndiff --git "))+1]
	}
	files, _, err := gitdiff.Parse(bytes.NewReader(patch))
	if err != nil {
		return fmt.Errorf("read the diff (try `dim review diff %s %d`): %w", d.Project, d.Number, err)
	}
	// A file that changes kind, as to a link, comes in two parts.
	parts := map[string][]*gitdiff.TextFragment{}
	for _, file := range files {
		name := file.NewName
		if file.IsDelete {
			name = file.OldName
		}
		parts[name] = append(parts[name], file.TextFragments...)
	}
	for _, view := range views {
		for _, fragment := range parts[view.Path] {
			view.Rows = append(view.Rows, rows(fragment)...)
		}
		switch {
		case view.Rows != nil || view.Note != "":
		case view.TooLarge > 0:
			view.Note = "This file is too large to compare, so its content is not shown."
		case view.Binary:
			view.Note = "Git takes this file for binary, so its content is not shown."
		case view.Added+view.Deleted > 0:
			view.Note = tooLarge(d)
		default:
			view.Note = "No lines changed."
		}
	}
	return nil
}

func rows(fragment *gitdiff.TextFragment) []row {
	list := []row{{Class: "hunk", Text: visible.Text(fragment.Header())}}
	before, after := fragment.OldPosition, fragment.NewPosition
	for _, line := range fragment.Lines {
		r := row{Text: strings.TrimRight(visible.Text(line.Line), "\r\n")}
		if line.Old() {
			r.Old, before = strconv.FormatInt(before, 10), before+1
		} else {
			r.Class = "add"
		}
		if line.New() {
			r.New, after = strconv.FormatInt(after, 10), after+1
		} else {
			r.Class = "del"
		}
		list = append(list, r)
		if line.NoEOL() {
			list = append(list, row{Class: "hunk", Text: "No newline at the end of the file"})
		}
	}
	return list
}
