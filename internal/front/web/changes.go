package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"paddock/internal/change"
	"paddock/internal/sys/refusal"
)

type listing struct {
	Words   Words   `json:"words"`
	Entries []Entry `json:"entries"`
}

// list puts what needs the person first, and otherwise the latest.
func (p *Page) list(r *http.Request) (listing, error) {
	entries, err := p.source.List(r.Context(), r.URL.Query().Has("all"))
	rank := func(e Entry) int {
		switch {
		case e.Needs != "":
			return 0
		case !e.IsOver:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Or(rank(a)-rank(b), b.Activity.Compare(a.Activity)) })
	return listing{p.source.Words(), entries}, err
}

// A versionedStatus lets the browser see that a change no longer reads as it is shown.
type versionedStatus struct {
	Status
	Version string `json:"version"`
}

func (p *Page) status(r *http.Request) (versionedStatus, error) {
	c, err := p.source.Open(r.Context(), r.FormValue("id"))
	if err != nil {
		return versionedStatus{}, err
	}
	defer c.close()
	return versionedStatus{c.Status, c.Set.Version()}, nil
}

// An opened change has all that the first screen needs.
type opened struct {
	Status         versionedStatus `json:"status"`
	Commits        []commit        `json:"commits"`
	CommitCount    int             `json:"commitCount"`
	HasUncommitted bool            `json:"hasUncommitted"`
	Whole          viewContents    `json:"whole"`
	Draft          draft           `json:"draft"`
}

type commit struct {
	ID      string `json:"id"`
	Author  Line   `json:"author"`
	Subject Line   `json:"subject"`
}

func (p *Page) open(r *http.Request) (opened, error) { return p.openChange(r, r.FormValue("id")) }

func (p *Page) openChange(r *http.Request, id string) (opened, error) {
	c, err := p.source.Open(r.Context(), id)
	if err != nil {
		return opened{}, err
	}
	s := p.snapshots.add(c)
	defer s.release()
	o := opened{
		Status: versionedStatus{c.Status, s.version}, Commits: []commit{}, CommitCount: c.Set.CommitCount,
		HasUncommitted: c.Set.Uncommitted != "", Draft: readDraft(c.DraftFile),
	}
	for _, listed := range c.Set.Commits {
		o.Commits = append(o.Commits, commit{listed.ID, Line(listed.Author), Line(listed.Subject)})
	}
	o.Whole, err = describeView(r, &view{set: c.Set})
	return o, err
}

func (p *Page) act(r *http.Request) (Text, error) {
	request, err := readJSON[Action](r)
	if err != nil {
		return "", err
	}
	if request.Shown == (Shown{}) {
		return "", refusal.New("the request does not say what was shown: load the page again")
	}
	if err := change.CheckComments(request.Comments); err != nil {
		return "", err
	}
	id := r.URL.Query().Get("id")
	if err := p.checkOffered(r.Context(), id, request); err != nil {
		return "", err
	}
	outcome, err := p.source.Act(r.Context(), id, request)
	return Text(outcome), err
}

// checkOffered refuses in the page's own words. The Source still has the last
// word, as the change may move again before it acts.
func (p *Page) checkOffered(ctx context.Context, id string, request Action) error {
	now, err := p.source.Open(ctx, id)
	if err != nil {
		return err
	}
	defer now.close()
	if now.Set.Version() != request.Version {
		return request.Moved()
	}
	i := slices.IndexFunc(now.Offers, func(o Offer) bool { return o.Name == request.Name })
	switch {
	case i < 0:
		return refusal.New("nothing was done: this is %s now", now.State.Text)
	case now.Offers[i].Disabled != "":
		return refusal.New("nothing was done: %s", now.Offers[i].Disabled)
	}
	for _, option := range now.Offers[i].Options {
		if option.IsRequired && !request.Has(option.Name) {
			return refusal.New("nothing was done: to go on, tick “%s”", option.Label)
		}
	}
	return nil
}
