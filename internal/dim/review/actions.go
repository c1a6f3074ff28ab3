package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/git"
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
func (s *Service) Create(ctx context.Context, actor forge.Actor, q Proposal) (Review, error) {
	p, err := s.open(ctx, q.Project)
	if err != nil {
		return Review{}, err
	}
	defer p.Unlock()
	repo, err := p.project.ReadyRepository(cmp.Or(q.Repository, p.project.RootAlias))
	if err != nil {
		return Review{}, err
	}
	branch, branchErr := project.BranchRef(q.Branch)
	into, intoErr := project.BranchRef(cmp.Or(q.Into, repo.DefaultRef))
	switch err := errors.Join(branchErr, intoErr); {
	case err != nil:
		return Review{}, err
	case branch == into:
		return Review{}, refusal.New("cannot merge %s into itself: push your commits to another branch", forge.Short(into))
	case strings.HasPrefix(into+"/", forge.Upstream):
		return Review{}, refusal.New("only `dim repo fetch` writes upstream/*")
	case utf8.RuneCountInString(q.Title) > MaxTitle:
		return Review{}, refusal.New("the title is longer than %d characters", MaxTitle)
	}
	r := Review{
		ID: ID{q.Project, p.last + 1}, Repository: repo.Alias, Branch: forge.Short(branch), Into: forge.Short(into),
		Title: strings.TrimSpace(q.Title), Author: actor.String(), State: Open, Comments: []Comment{}, CreatedAt: time.Now().UTC(),
	}
	if twin, found := p.activeTwin(r); found {
		return twin, nil
	}
	if err := p.checkRoom(); err != nil {
		return Review{}, err
	}
	if err := p.describe(ctx, &r); err != nil {
		return Review{}, err
	}
	p.last++
	return r, p.saveAndLog(&r, actor, "review", "into "+r.Into+": "+r.Title)
}

// activeTwin finds the active review between the same branches as r.
func (p *projectReviews) activeTwin(r Review) (Review, bool) {
	for _, other := range p.reviews {
		if other.State.Active() && other.Repository == r.Repository && other.Branch == r.Branch && other.Into == r.Into {
			return other, true
		}
	}
	return Review{}, false
}

// checkRoom refuses one more active review than a project may have.
func (p *projectReviews) checkRoom() error {
	active := 0
	for _, r := range p.reviews {
		if r.State.Active() {
			active++
		}
	}
	if active >= MaxOpen {
		return refusal.New("project %s has %d open reviews: merge or close some first", p.project.Name, MaxOpen)
	}
	return nil
}

// describe fills in a new or reopened review from its branch.
func (p *projectReviews) describe(ctx context.Context, r *Review) error {
	now, err := p.readTips(ctx, *r)
	if err != nil {
		return err
	}
	if now.head == "" {
		return refusal.New("%s has no branch %s: push it first", r.Repository, r.Branch)
	}
	r.Head = now.head
	local := p.host.Local(r.Repo())
	if now.target != "" {
		contained, err := local.IsAncestor(ctx, r.Head, now.target)
		if err != nil {
			return err
		}
		if contained {
			return refusal.New("%s has no commit that %s lacks", r.Branch, r.Into)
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
	Body string `json:"body,omitempty"`
	// Lines get their Code from the change as it was shown, unless the host gives it.
	Lines []change.LineComment `json:"lines,omitempty"`
	// Commit is the one that was shown. For the host it defaults to the one last displayed.
	// If the branch has another by now, the request is refused with a MovedError.
	Commit string `json:"commit,omitempty"`
	// On is the commit of the target that the change was shown with, if the caller knows it.
	On     string `json:"on,omitempty"`
	Squash bool   `json:"squash,omitempty"`
	// IgnoreChecks merges whatever CI says.
	IgnoreChecks bool `json:"ignoreChecks,omitempty"`
}

func (s *Service) act(ctx context.Context, q Request, do func(*projectReviews, *Review, tips) error) (Review, error) {
	if len(q.Body) > MaxComment {
		return Review{}, refusal.New("the comment is longer than %d KiB", MaxComment>>10)
	}
	if !git.IsHex(q.On) {
		return Review{}, refusal.New("%q is not a commit ID", q.On)
	}
	if err := change.CheckComments(q.Lines); err != nil {
		return Review{}, err
	}
	return s.with(ctx, q.ID, do)
}

// actOnActive is act for what cannot be done to a review that has ended.
func (s *Service) actOnActive(ctx context.Context, q Request, do func(*projectReviews, *Review, tips) error) (Review, error) {
	return s.act(ctx, q, func(p *projectReviews, r *Review, now tips) error {
		if err := r.checkActive(); err != nil {
			return err
		}
		return do(p, r, now)
	})
}

func (r Review) checkActive() error {
	if !r.State.Active() {
		return refusal.New("review %d is already %s", r.Number, r.State)
	}
	return nil
}

// Approve lets the host's chosen commit be merged: the one that is named, or
// else the one last displayed. It must still be the branch's.
func (s *Service) Approve(ctx context.Context, q Request) (Review, error) {
	return s.actOnActive(ctx, q, func(p *projectReviews, r *Review, now tips) error {
		if q.Commit == "" && r.Displayed == "" {
			return refusal.New("an approval names one commit: read `dim review diff %s %d` first, or give --commit SHA", r.Project, r.Number)
		}
		said, err := p.accept(ctx, forge.Actor{}, *r, now, q)
		if err != nil {
			return p.logRefusal(*r, "approve", err)
		}
		if err := p.keepLook(ctx, *r); err != nil {
			return err
		}
		r.State, r.ApprovedOn = Approved, said.On
		r.Displayed, r.DisplayedOn = r.Head, said.On
		r.add(forge.Actor{}, Approved, said)
		return p.saveAndLog(r, forge.Actor{}, "approve", "")
	})
}

// logRefusal adds a refusal to the project's log, and returns it. Other errors pass through.
func (p *projectReviews) logRefusal(r Review, verb string, err error) error {
	if !refusal.Is(err) {
		return err
	}
	logErr := p.log(r, forge.Actor{}, "refusal", verb+": "+err.Error())
	return errors.Join(err, logErr)
}

// A MovedError refuses an action that was meant for another commit than the branch has now.
type MovedError struct {
	ID
	Branch, Shown, Head string
}

func (e *MovedError) Error() string {
	return fmt.Sprintf("%s is at %s, not %s: it has moved, so read `dim review diff %s %d` again", e.Branch, forge.Abbrev(e.Head), forge.Abbrev(e.Shown), e.Project, e.Number)
}

func (p *projectReviews) checkIsHead(ctx context.Context, r Review, commit string) error {
	commit = strings.ToLower(commit)
	switch {
	case commit == r.Head:
		return nil
	case len(commit) < 7 || !git.IsHex(commit):
		return refusal.New("%q is not a commit ID of at least 7 digits", commit)
	case !strings.HasPrefix(r.Head, commit):
		return refusal.Wrap(&MovedError{ID: r.ID, Branch: r.Branch, Shown: commit, Head: r.Head})
	}
	// A second commit with the same short ID is cheap to make. The one that was read
	// would still be in the repository, so the ID must match only one object.
	matches, err := p.host.Local(r.Repo()).Run(ctx, "rev-parse", "--disambiguate="+commit)
	if err == nil && matches != r.Head {
		err = refusal.New("several objects start with %s: give the full ID of the commit that you read", commit)
	}
	return err
}

// Reject asks for changes, and withdraws any approval.
func (s *Service) Reject(ctx context.Context, q Request) (Review, error) {
	return s.actOnActive(ctx, q, func(p *projectReviews, r *Review, now tips) error {
		said, err := p.accept(ctx, forge.Actor{}, *r, now, q)
		if err != nil {
			return err
		}
		if err := p.keepLook(ctx, *r); err != nil {
			return err
		}
		r.State = Rejected
		r.add(forge.Actor{}, Rejected, said)
		return p.saveAndLog(r, forge.Actor{}, "reject", q.Body)
	})
}

// Close ends a review unmerged. Its branch stays.
func (s *Service) Close(ctx context.Context, q Request) (Review, error) {
	return s.actOnActive(ctx, q, func(p *projectReviews, r *Review, now tips) error {
		said, err := p.accept(ctx, forge.Actor{}, *r, now, q)
		if err != nil {
			return err
		}
		return p.close(ctx, r, forge.Actor{}, said)
	})
}

// Reopen makes a closed review Open again, at the commit that its branch has now.
func (s *Service) Reopen(ctx context.Context, q Request) (Review, error) {
	return s.act(ctx, q, func(p *projectReviews, r *Review, ended tips) error {
		if r.State != Closed {
			return refusal.New("review %d is %s, and only a closed one can be reopened", r.Number, r.State)
		}
		said, err := p.accept(ctx, forge.Actor{}, *r, ended, q)
		if err != nil {
			return err
		}
		if twin, found := p.activeTwin(*r); found {
			return refusal.New("review %d has been opened for %s since: use that one", twin.Number, r.Branch)
		}
		if err := p.checkRoom(); err != nil {
			return err
		}
		if err := p.describe(ctx, r); err != nil {
			return err
		}
		r.State, r.Target = Open, ""
		r.add(forge.Actor{}, Reopened, said)
		return p.saveAndLog(r, forge.Actor{}, "reopen", q.Body)
	})
}

// CloseAs is Close for someone who closed the review on the Git host's own pages.
// It does nothing if the review has ended meanwhile.
func (s *Service) CloseAs(ctx context.Context, actor forge.Actor, q Request) (Review, error) {
	return s.act(ctx, q, func(p *projectReviews, r *Review, _ tips) error {
		if !r.State.Active() {
			return nil
		}
		return p.close(ctx, r, actor, Comment{Body: q.Body})
	})
}

func (p *projectReviews) close(ctx context.Context, r *Review, actor forge.Actor, said Comment) error {
	refs, err := p.host.Local(r.Repo()).Refs(ctx, forge.Heads+r.Into, r.keepRef())
	if err != nil {
		return err
	}
	if err := p.host.Move(ctx, r.Repo(), forge.Update{Ref: r.keepRef(), Old: refs[r.keepRef()], New: r.Head}); err != nil {
		return err
	}
	r.State, r.Target = Closed, refs[forge.Heads+r.Into]
	r.add(actor, Closed, said)
	return p.saveAndLog(r, actor, "close", said.Body)
}

// keepRef is the ref that keeps an ended review readable once its branch is gone.
func (r Review) keepRef() string { return forge.ReviewRef(r.Number) }

// saveAndLog logs a change only once it is saved.
func (p *projectReviews) saveAndLog(r *Review, actor forge.Actor, kind, detail string) error {
	if err := p.save(r); err != nil {
		return err
	}
	return p.log(*r, actor, kind, detail)
}
