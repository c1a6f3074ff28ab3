package reviews

import (
	"context"
	"errors"
	"fmt"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/front/web"
	"paddock/internal/sys/refusal"
)

func offersOf(d review.Detail) []web.Offer {
	head := forge.Abbrev(d.Head)
	comment := web.Offer{Name: "comment", Label: "Comment", Tone: web.Plain, Sends: true, NeedsText: true}
	switch d.State {
	case review.Merged:
		return []web.Offer{comment}
	case review.Closed:
		return []web.Offer{comment, {Name: "reopen", Label: "Reopen", Tone: web.Good, Sends: true}}
	}
	closing := web.Offer{
		Name: "close", Label: "Close the review", Tone: web.Bad, Sends: true,
		Question: web.Line(fmt.Sprintf("Close review %d at `%s` without merging it? Its branch stays, and you can reopen it.", d.Number, head)),
	}
	approve := web.Offer{Name: "approve", Label: "Approve", Tone: web.Good, Sends: true}
	if !d.NeedsApproval() {
		approve.Disabled = web.Line(head + " is approved already")
	}
	return []web.Offer{closing, comment, {Name: "reject", Label: "Reject", Tone: web.Bad, Sends: true}, approve, mergeOffer(d)}
}

func mergeOffer(d review.Detail) web.Offer {
	offer := web.Offer{
		Name: "merge", Label: "Merge", Tone: web.Good, Lands: true, Sends: true,
		Question: web.Line(fmt.Sprintf("Merge `%s` into %s?", forge.Abbrev(d.Head), d.Into)),
		Options:  []web.Option{{Name: "squash", Label: "Squash it into one commit"}},
	}
	for _, check := range d.Checks {
		switch {
		case check.Status == review.Passed:
		case check.Name != review.CIName:
			offer.Disabled = web.Line(check.Detail)
			return offer
		case check.Status == review.Failed:
			offer.Options = append(offer.Options, web.Option{Name: "ignore-checks", Label: "Merge although CI has failed", IsRequired: true})
		default:
			offer.Question += " That waits for CI to pass."
			offer.Options = append(offer.Options, web.Option{Name: "ignore-checks", Label: "Merge without waiting for CI"})
		}
	}
	return offer
}

func (s source) Act(ctx context.Context, path string, action web.Action) (string, error) {
	id, err := s.parsePath(path)
	if err != nil {
		return "", err
	}
	if action.Shown.Commit == "" {
		return "", refusal.New("the request names no commit: load the page again")
	}
	r, outcome, err := s.act(ctx, action.Name, review.Request{
		ID: id, Commit: action.Shown.Commit, On: action.Shown.Base, Body: action.Body, Lines: action.Comments,
		Squash: action.Has("squash"), IgnoreChecks: action.Has("ignore-checks"),
	})
	switch {
	case errors.As(err, new(*review.MovedError)):
		return "", action.Moved()
	case refusal.Is(err):
		return "", refusal.New("%s", withoutCommands(err.Error()))
	}
	return fmt.Sprintf("You %s `%s`.", outcome, forge.Abbrev(r.Head)), err
}

func (s source) act(ctx context.Context, name string, q review.Request) (r review.Review, outcome string, err error) {
	switch name {
	case "comment":
		r, err = s.reviews.Comment(ctx, forge.Actor{}, q)
		return r, "commented on", err
	case "approve":
		r, err = s.reviews.Approve(ctx, q)
	case "reject":
		r, err = s.reviews.Reject(ctx, q)
	case "merge":
		r, err = s.reviews.Merge(ctx, q)
	case "close":
		r, err = s.reviews.Close(ctx, q)
		return r, "closed the review at", err
	case "reopen":
		r, err = s.reviews.Reopen(ctx, q)
		return r, "reopened the review at", err
	default:
		err = refusal.New("there is no action %q", name)
	}
	return r, string(r.State), err
}
