package giteasync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/dim/review"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

// accountPrefix starts the name of everyone who acts on Gitea.
const accountPrefix = "gitea"

// A link ties a review to its pull request.
type link struct {
	Pull  int            `json:"pull"`
	Sent  int            `json:"sent"`  // how many of the review's comments went to Gitea
	Taken []string       `json:"taken"` // the keys of the pull request's comments that came here
	Seen  gitea.Activity `json:"seen"`
	Ended bool           `json:"ended"`
	// Gitea's times are whole seconds, so a second change within one leaves Seen as it
	// is. Seen is trusted only after a read that is over a second later than SeenSince.
	SeenSince time.Time `json:"seenSince,omitzero"`
	Confirmed bool      `json:"settled,omitempty"`
}

func actorOf(user gitea.User) forge.Actor {
	return forge.Actor{Account: accountPrefix + " " + user.Login}
}

func (p *pass) syncPulls(ctx context.Context) error {
	open, err := p.api.OpenPulls(ctx, p.repo)
	if err != nil {
		return err
	}
	linked := map[int]bool{}
	for _, l := range p.Links {
		linked[l.Pull] = linked[l.Pull] || !l.Ended
	}
	activity := map[int]gitea.Activity{}
	for _, a := range slices.Backward(open) {
		activity[a.Number] = a
		if !linked[a.Number] {
			openErr := p.openReview(ctx, a.Number)
			err = errors.Join(err, openErr)
		}
	}
	reviews, listErr := p.Reviews.List(ctx, p.repo.Project, true)
	for _, r := range reviews {
		if r.Repo() != p.repo {
			continue
		}
		if failure := p.syncPull(ctx, r, activity); failure != nil {
			err = errors.Join(err, fmt.Errorf("review %d: %w", r.Number, failure))
		}
	}
	return errors.Join(err, listErr)
}

// openReview makes a review of a pull request that was opened, or reopened, on Gitea.
// One that cannot be a review is closed with the reason.
func (p *pass) openReview(ctx context.Context, number int) error {
	pull, err := p.api.Pull(ctx, p.repo, number)
	if err != nil || !pull.IsOpen() {
		return err
	}
	refreshErr := p.Host.Refresh(ctx, p.repo, p.Gate) // the branch may be newer than the last sync
	var r review.Review
	err = refusal.New("dim reviews only the branches of this repository: push yours here, and open a pull request for it")
	if pull.Head.Repo == pull.Base.Repo && pull.Head.Branch != "" {
		r, err = p.Reviews.Create(ctx, actorOf(pull.User), review.Proposal{
			Project: p.repo.Project, Repository: p.repo.Alias, Branch: pull.Head.Branch, Into: pull.Base.Branch, Title: pull.Title,
		})
	}
	if refusal.Is(err) && refreshErr == nil {
		if err := p.api.AddComment(ctx, p.repo, number, "dim opened no review:\n"+quoted(err.Error())); err != nil {
			return err
		}
		return p.api.ClosePull(ctx, p.repo, number)
	}
	if err != nil {
		return err
	}
	p.Links[r.Number] = &link{Pull: number}
	if err := p.save(); err != nil || pull.User.Login == p.api.Account {
		return err
	}
	return p.api.AddComment(ctx, p.repo, number, introduction(r))
}

func introduction(r review.Review) string {
	return fmt.Sprintf("This is dim's review %d, from `%s`. It is approved and merged on dim's host: `dim review show %s %[1]d`.", r.Number, r.Author, r.Project)
}

// quoted keeps an agent's text from being read as Markdown, in which it could
// load images or notify people.
func quoted(text string) string {
	fence, run := 3, 0
	for _, c := range text {
		run++
		if c != '`' {
			run = 0
		}
		fence = max(fence, run+1)
	}
	marks := strings.Repeat("`", fence)
	return marks + "text\n" + visible.Text(text) + "\n" + marks
}

// syncPull brings one review and its pull request in step.
func (p *pass) syncPull(ctx context.Context, r review.Review, open map[int]gitea.Activity) (err error) {
	if l := p.Links[r.Number]; l != nil && l.Ended && r.State.Active() {
		if err := p.reopenPull(ctx, r, l); err != nil {
			return err
		}
	}
	l := p.Links[r.Number]
	if l == nil {
		if l, err = p.openPull(ctx, r); l == nil || err != nil {
			return err
		}
		open[l.Pull] = l.Seen
	}
	now, isOpen := open[l.Pull]
	var pull gitea.Pull
	changed := l.SeenSince.IsZero() || now.Comments != l.Seen.Comments || !now.Updated.Equal(l.Seen.Updated)
	if !l.Ended && (!isOpen || !r.State.Active() || changed || !l.Confirmed) {
		reading := time.Now().UTC()
		if pull, err = p.api.Pull(ctx, p.repo, l.Pull); err != nil {
			return err
		}
		if r, err = p.readPull(ctx, r, l, pull); err != nil {
			return err
		}
		if pull.Merged && r.State.Active() {
			// Someone has overridden Gitea's settings. The merge does not count.
			delete(p.Links, r.Number)
			return p.save()
		}
		if changed {
			l.Seen, l.SeenSince = now, reading
		}
		l.Confirmed = reading.Sub(l.SeenSince) > time.Second
		if err := p.save(); err != nil {
			return err
		}
	}
	if err := p.sendComments(ctx, r, l); err != nil || l.Ended || r.State.Active() {
		return err
	}
	switch {
	case !pull.IsOpen():
	case r.State == review.Merged:
		err = p.api.MarkMerged(ctx, p.repo, l.Pull, r.MergeCommit)
	default:
		err = p.api.ClosePull(ctx, p.repo, l.Pull)
	}
	if err != nil {
		return err
	}
	l.Ended, l.Taken = true, nil
	return p.save()
}

// openPull opens an active review's pull request. Gitea has none for a target
// that is missing or shares no history.
func (p *pass) openPull(ctx context.Context, r review.Review) (*link, error) {
	if !r.State.Active() {
		return nil, nil
	}
	if _, err := p.Host.Local(p.repo).Run(ctx, "merge-base", forge.Heads+r.Into, r.Head); err != nil {
		return nil, ctx.Err()
	}
	number, err := p.api.CreatePull(ctx, p.repo, r.Branch, r.Into, visible.Line(r.Title), introduction(r))
	if err != nil {
		return nil, err
	}
	p.Links[r.Number] = &link{Pull: number}
	return p.Links[r.Number], p.save()
}

// reopenPull follows a review that was reopened. If its pull request has been
// deleted, merged or given another target, it drops the link, so that a new one is opened.
func (p *pass) reopenPull(ctx context.Context, r review.Review, l *link) error {
	pull, err := p.api.Pull(ctx, p.repo, l.Pull)
	if err != nil {
		return err
	}
	if pull.Number == 0 || pull.Merged || pull.Base.Branch != r.Into {
		delete(p.Links, r.Number)
		return p.save()
	}
	// An ended link has forgotten which comments it took, and none must come twice.
	comments, err := p.api.Comments(ctx, p.repo, l.Pull)
	if err != nil {
		return err
	}
	if !pull.IsOpen() {
		if err := p.api.ReopenPull(ctx, p.repo, l.Pull); err != nil {
			return err
		}
	}
	*l = link{Pull: l.Pull, Sent: l.Sent}
	for _, comment := range comments {
		l.Taken = append(l.Taken, comment.Key)
	}
	return p.save()
}

// readPull takes in what people have done to a pull request. Their verdicts are
// comments: only the host approves.
func (p *pass) readPull(ctx context.Context, r review.Review, l *link, pull gitea.Pull) (_ review.Review, err error) {
	var comments []gitea.Comment
	if pull.Number != 0 {
		if comments, err = p.api.Comments(ctx, p.repo, l.Pull); err != nil {
			return r, err
		}
	}
	for _, comment := range comments {
		if comment.User.Login == p.api.Account || slices.Contains(l.Taken, comment.Key) {
			continue
		}
		body := comment.Body
		if comment.Path != "" {
			body = fmt.Sprintf("%s:%d: %s", comment.Path, comment.Line, body)
		}
		body = strings.ToValidUTF8(body[:min(len(body), review.MaxComment)], "")
		// An empty comment, or one past the limit, is left on Gitea.
		if _, err := p.Reviews.Comment(ctx, actorOf(comment.User), review.Request{ID: r.ID, Body: body}); err != nil && !refusal.Is(err) {
			return r, err
		}
		l.Taken = append(l.Taken, comment.Key)
		if err := p.save(); err != nil {
			return r, err
		}
	}
	someone := forge.Actor{Account: accountPrefix}
	switch {
	case !r.State.Active() || pull.Merged:
	case pull.Number == 0:
		return p.Reviews.CloseAs(ctx, someone, review.Request{ID: r.ID, Body: "The pull request was deleted."})
	case !pull.IsOpen():
		return p.Reviews.CloseAs(ctx, someone, review.Request{ID: r.ID, Body: "The pull request was closed."})
	case pull.Base.Branch != r.Into:
		// An approval is for one target. The next pass opens a review for the new one.
		l.Ended = true
		return p.Reviews.CloseAs(ctx, someone, review.Request{ID: r.ID, Body: "The pull request was given another target."})
	}
	return r, nil
}

// sendComments sends the comments and verdicts that Gitea has not had.
func (p *pass) sendComments(ctx context.Context, r review.Review, l *link) error {
	for l.Sent < len(r.Comments) {
		if c := r.Comments[l.Sent]; !strings.HasPrefix(c.Author, accountPrefix) {
			text := fmt.Sprintf("`%s` commented on %s", c.Author, c.Commit)
			if c.Verdict != "" {
				text = fmt.Sprintf("`%s` **%s** %s", c.Author, c.Verdict, c.Commit)
			}
			if c.Body != "" {
				text += "\n" + quoted(c.Body)
			}
			if len(c.Lines) > 0 {
				text += "\n" + quoted(change.FormatComments("", c.Lines))
			}
			if err := p.api.AddComment(ctx, p.repo, l.Pull, text); err != nil && !gitea.IsMissing(err) {
				return err
			}
		}
		l.Sent++
		if err := p.save(); err != nil {
			return err
		}
	}
	return nil
}
