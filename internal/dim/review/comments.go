package review

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
)

// A Comment is something said on a review or, with a Verdict, a change of its state.
type Comment struct {
	Author string    `json:"author"`
	Time   time.Time `json:"time"`
	Commit string    `json:"commit"`
	// On is the commit of Into that the change was shown with, if that is known.
	On      string               `json:"on,omitempty"`
	Verdict State                `json:"verdict,omitempty"`
	Body    string               `json:"body,omitempty"`
	Lines   []change.LineComment `json:"lines,omitempty"`
}

// ByHost reports whether the person on the host made the comment.
func (c Comment) ByHost() bool { return c.Author == forge.Actor{}.String() }

// add makes c the review's latest comment, on its commit.
func (r *Review) add(actor forge.Actor, verdict State, c Comment) {
	c.Author, c.Time, c.Commit, c.Verdict = actor.String(), time.Now().UTC(), r.Head, verdict
	r.Comments = append(r.Comments, c)
}

// Comment adds a comment, also to a review that has ended.
func (s *Service) Comment(ctx context.Context, actor forge.Actor, q Request) (Review, error) {
	return s.act(ctx, q, func(p *projectReviews, r *Review, now tips) error {
		switch {
		case strings.TrimSpace(q.Body) == "" && len(q.Lines) == 0:
			return refusal.New("the comment is empty")
		case len(r.Comments) >= MaxComments:
			return refusal.New("review %d has %d comments, which is the limit", r.Number, MaxComments)
		}
		said, err := p.accept(ctx, actor, *r, now, q)
		if err != nil {
			return err
		}
		r.add(actor, "", said)
		return p.save(r)
	})
}

// accept is the first step of every action. It refuses one that was meant for
// another commit, and returns what the request says, with its code quoted.
func (p *projectReviews) accept(ctx context.Context, actor forge.Actor, r Review, now tips, q Request) (Comment, error) {
	commit, on := q.Commit, q.On
	if actor.IsHost() && r.State.Active() {
		commit = cmp.Or(commit, r.Displayed)
		if r.Displayed == r.Head {
			on = cmp.Or(on, r.DisplayedOn)
		}
	}
	if err := p.checkIsHead(ctx, r, cmp.Or(commit, r.Head)); err != nil {
		return Comment{}, err
	}
	said := Comment{On: cmp.Or(on, now.target), Body: q.Body, Lines: slices.Clone(q.Lines)}
	if !actor.IsHost() {
		// Others could put words in the code's mouth.
		for i := range said.Lines {
			said.Lines[i].Code = ""
		}
	}
	if !slices.ContainsFunc(said.Lines, func(c change.LineComment) bool { return c.Code == "" }) {
		return said, nil
	}
	local := p.host.Local(r.Repo())
	m, err := change.TryMerge(ctx, local, change.Proposal{Base: said.On, Head: r.Head})
	if err != nil {
		return said, err
	}
	set, err := change.Describe(ctx, local, m, change.Host{GitDirs: []string{local.Dir}})
	if err != nil {
		return said, err
	}
	said.Lines, err = set.Quote(ctx, said.Lines)
	return said, err
}

// Unread counts the comments of others that the host has neither been shown nor answered.
func (r Review) Unread() int {
	unread := 0
	for _, c := range slices.Backward(r.Comments[min(r.Read, len(r.Comments)):]) {
		if c.ByHost() {
			break
		}
		unread++
	}
	return unread
}

// MarkRead notes that the host has been shown the comments that shown has.
func (s *Service) MarkRead(ctx context.Context, shown Review) error {
	if shown.Unread() == 0 {
		return nil
	}
	_, err := s.with(ctx, shown.ID, func(p *projectReviews, r *Review, _ tips) error {
		r.Read = max(r.Read, len(shown.Comments))
		return p.save(r)
	})
	return err
}
