package review

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
)

// A Proposal opens a review.
type Proposal struct {
	Project    string `json:"project"`
	Repository string `json:"repository"` // by default the root
	Branch     string `json:"branch"`
	Into       string `json:"into"`  // by default the repository's default branch
	Title      string `json:"title"` // by default the last commit's subject
}

// Create opens a review, or returns the active one between the same branches.
func (s *Service) Create(ctx context.Context, actor forge.Actor, p Proposal) (Review, error) {
	b, err := s.open(ctx, p.Project)
	if err != nil {
		return Review{}, err
	}
	defer b.Unlock()
	repo, err := b.project.ReadyRepository(cmp.Or(p.Repository, b.project.RootAlias))
	if err != nil {
		return Review{}, err
	}
	branch, branchErr := project.BranchRef(p.Branch)
	into, intoErr := project.BranchRef(cmp.Or(p.Into, repo.DefaultRef))
	switch err := errors.Join(branchErr, intoErr); {
	case err != nil:
		return Review{}, err
	case branch == into:
		return Review{}, refusal.New("cannot merge %s into itself: push your commits to another branch", forge.Short(into))
	case strings.HasPrefix(into+"/", forge.Upstream):
		return Review{}, refusal.New("only `dim repo fetch` writes upstream/*")
	case utf8.RuneCountInString(p.Title) > MaxTitle:
		return Review{}, refusal.New("the title is longer than %d characters", MaxTitle)
	}
	r := Review{
		Version: recordVersion, ID: ID{p.Project, b.last + 1}, Repository: repo.Alias, Branch: forge.Short(branch), Into: forge.Short(into),
		Title: strings.TrimSpace(p.Title), Author: actor.String(), State: Open, Comments: []Comment{}, CreatedAt: time.Now().UTC(),
	}
	active := 0
	for _, other := range b.reviews {
		if !other.State.Active() {
			continue
		}
		if active++; other.Repository == r.Repository && other.Branch == r.Branch && other.Into == r.Into {
			return other, nil
		}
	}
	if active >= MaxOpen {
		return Review{}, refusal.New("project %s has %d open reviews: merge or close some first", p.Project, MaxOpen)
	}
	if err := b.describe(ctx, &r); err != nil {
		return Review{}, err
	}
	b.last++
	return r, b.saveAndLog(&r, actor, "review", "into "+r.Into+": "+r.Title)
}

// describe fills in a new review from its branch.
func (b *book) describe(ctx context.Context, r *Review) error {
	local := b.host.Local(r.Repo())
	refs, err := local.Refs(ctx, forge.Heads+r.Branch, forge.Heads+r.Into)
	if err != nil {
		return err
	}
	if r.Head = refs[forge.Heads+r.Branch]; r.Head == "" {
		return refusal.New("%s has no branch %s: push it first", r.Repository, r.Branch)
	}
	if target := refs[forge.Heads+r.Into]; target != "" {
		if contained, err := local.IsAncestor(ctx, r.Head, target); err != nil || contained {
			return cmp.Or(err, refusal.New("%s has no commit that %s lacks", r.Branch, r.Into))
		}
	}
	if r.Title == "" {
		r.Title, err = local.Run(ctx, "log", "-1", "--format=%<("+strconv.Itoa(MaxTitle)+",trunc)%s", r.Head)
		title := []rune(cmp.Or(strings.TrimSpace(r.Title), r.Branch))
		r.Title = string(title[:min(len(title), MaxTitle)])
	}
	return err
}

// A Request is something to do to a review.
type Request struct {
	ID
	Body   string `json:"body,omitempty"`
	Commit string `json:"commit,omitempty"`
	// On is the commit of the target that the change was shown with, if the caller knows it.
	On     string `json:"on,omitempty"`
	Squash bool   `json:"squash,omitempty"`
	// IgnoreChecks merges whatever CI says.
	IgnoreChecks bool `json:"ignoreChecks,omitempty"`
}

func (s *Service) act(ctx context.Context, q Request, do func(*book, *Review, tips) error) (Review, error) {
	if len(q.Body) > MaxComment {
		return Review{}, refusal.New("the comment is longer than %d KiB", MaxComment>>10)
	}
	return s.with(ctx, q.ID, do)
}

func (r Review) checkActive() error {
	if !r.State.Active() {
		return refusal.New("review %d is already %s", r.Number, r.State)
	}
	return nil
}

// Comment adds a remark.
func (s *Service) Comment(ctx context.Context, actor forge.Actor, q Request) (Review, error) {
	return s.act(ctx, q, func(b *book, r *Review, _ tips) error {
		switch {
		case strings.TrimSpace(q.Body) == "":
			return refusal.New("the comment is empty")
		case len(r.Comments) >= MaxComments:
			return refusal.New("review %d has %d comments, which is the limit", r.Number, MaxComments)
		}
		r.remark(actor, "", q.Body)
		return b.save(r)
	})
}

// Approve lets the host's chosen commit be merged: the one that is named, or
// else the one last displayed. It must still be the branch's.
func (s *Service) Approve(ctx context.Context, q Request) (Review, error) {
	return s.act(ctx, q, func(b *book, r *Review, now tips) error {
		if err := r.checkActive(); err != nil {
			return err
		}
		commit := cmp.Or(q.Commit, r.Displayed)
		if commit == "" {
			return refusal.New("an approval names one commit: read `dim review diff %s %d` first, or give --commit SHA", r.Project, r.Number)
		}
		if err := b.checkIsHead(ctx, *r, commit); err != nil {
			return b.refused(*r, "approve", err)
		}
		if strings.Trim(q.On, "0123456789abcdef") != "" {
			return refusal.New("%q is not a commit ID", q.On)
		}
		if q.On == "" && r.Displayed == r.Head {
			q.On = r.DisplayedOn
		}
		r.State, r.ApprovedOn = Approved, cmp.Or(q.On, now.target)
		r.remark(forge.Actor{}, Approved, q.Body)
		return b.saveAndLog(r, forge.Actor{}, "approve", "")
	})
}

func (b *book) refused(r Review, verb string, err error) error {
	if !refusal.Is(err) {
		return err
	}
	return errors.Join(err, b.log(r, forge.Actor{}, "refusal", verb+": "+err.Error()))
}

func (b *book) checkIsHead(ctx context.Context, r Review, commit string) error {
	commit = strings.ToLower(commit)
	switch {
	case commit == r.Head:
		return nil
	case len(commit) < 7 || strings.Trim(commit, "0123456789abcdef") != "":
		return refusal.New("%q is not a commit ID of at least 7 digits", commit)
	case !strings.HasPrefix(r.Head, commit):
		return refusal.New("%s is at %s, not %s: it has moved, so read `dim review diff %s %d` again", r.Branch, forge.Abbrev(r.Head), forge.Abbrev(commit), r.Project, r.Number)
	}
	// A short ID is cheap to forge, but the commit that was read is still here.
	matches, err := b.host.Local(r.Repo()).Run(ctx, "rev-parse", "--disambiguate="+commit)
	if err == nil && matches != r.Head {
		err = refusal.New("several objects start with %s: give the full ID of the commit that you read", commit)
	}
	return err
}

// Reject asks for changes, and withdraws any approval.
func (s *Service) Reject(ctx context.Context, q Request) (Review, error) {
	return s.act(ctx, q, func(b *book, r *Review, _ tips) error {
		if err := r.checkActive(); err != nil {
			return err
		}
		r.State = Rejected
		r.remark(forge.Actor{}, Rejected, q.Body)
		return b.saveAndLog(r, forge.Actor{}, "reject", q.Body)
	})
}

// Close ends a review unmerged. Its branch stays.
func (s *Service) Close(ctx context.Context, q Request) (Review, error) {
	return s.act(ctx, q, func(b *book, r *Review, _ tips) error {
		if err := r.checkActive(); err != nil {
			return err
		}
		return b.close(ctx, r, forge.Actor{}, q.Body)
	})
}

func (b *book) close(ctx context.Context, r *Review, actor forge.Actor, body string) error {
	refs, err := b.host.Local(r.Repo()).Refs(ctx, forge.Heads+r.Into, r.pin())
	if err != nil {
		return err
	}
	if err := b.host.Move(ctx, r.Repo(), forge.Update{Ref: r.pin(), Old: refs[r.pin()], New: r.Head}); err != nil {
		return err
	}
	r.State, r.Target = Closed, refs[forge.Heads+r.Into]
	r.remark(actor, Closed, body)
	return b.saveAndLog(r, actor, "close", body)
}

// pin is the ref that keeps an ended review readable once its branch is gone.
func (r Review) pin() string { return forge.ReviewRef(r.Number) }

// saveAndLog keeps a change that was not saved out of the log.
func (b *book) saveAndLog(r *Review, actor forge.Actor, kind, detail string) error {
	if err := b.save(r); err != nil {
		return err
	}
	return b.log(*r, actor, kind, detail)
}
