package controller

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/refusal"
)

// gate is the forge.Gate: it joins credentials, rules, the log and reviews.
type gate struct{ *Server }

func (g gate) Admit(id forge.Repo, token string) (forge.Actor, error) {
	var actor forge.Actor
	if !project.SameSecret(token, g.service.WriterPassword) && !project.SameSecret(token, g.service.AdminPassword) {
		grant, ok := g.projects.ByGitToken(token)
		if !ok {
			return actor, refusal.Unauthorized("dim: this needs a valid token; on the host, use `dim x git` or run `dim git setup` once")
		}
		actor = grant.Actor()
		if grant.Project != id.Project {
			return actor, refusal.NotFound("dim: this token works only in project %s", grant.Project)
		}
	}
	p, err := g.projects.Get(id.Project)
	if err != nil {
		return actor, err
	}
	if actor.IsHost() {
		_, err = p.Repository(id.Alias)
	} else {
		_, err = p.ReadyRepository(id.Alias)
	}
	return actor, err
}

func (g gate) Judge(push forge.Push) error {
	rules, err := g.projects.Rules(push.Repo)
	if err != nil {
		return err
	}
	err = rules.Check(push)
	if err == nil {
		_, _, err = proposalIn(push)
	}
	if err == nil {
		return g.projects.ExpectPush(push)
	}
	if refused, ok := errors.AsType[*forge.Refused](err); ok {
		g.Rejected(push, strings.Join(refused.Reasons, "; "))
	} else {
		g.Rejected(push, err.Error())
	}
	return err
}

func (g gate) Rejected(push forge.Push, reason string) {
	event := project.Event{Kind: "refusal", Actor: push.Actor.String(), Repo: push.Repo.Alias, Detail: "push: " + reason}
	if len(push.Updates) == 1 {
		event.Ref, event.Old, event.Commit = push.Updates[0].Ref, push.Updates[0].Old, push.Updates[0].New
	}
	if err := g.projects.Log(push.Repo.Project, event); err != nil {
		log.Print(err)
	}
}

func (g gate) Landed(ctx context.Context, push forge.Push) (string, error) {
	if err := g.projects.RecordPush(ctx, push); err != nil {
		// The push stays pending, but approvals of what it replaced must not stand.
		movedErr := g.reviews.Moved(ctx, push)
		return "", errors.Join(err, movedErr)
	}
	return g.startReviewsAndRuns(ctx, push)
}

// startReviewsAndRuns gives a logged push its reviews and runs. It can be repeated.
func (g gate) startReviewsAndRuns(ctx context.Context, push forge.Push) (string, error) {
	if err := g.reviews.Moved(ctx, push); err != nil {
		return "", err
	}
	proposal, wanted, err := proposalIn(push)
	var message strings.Builder
	for _, update := range push.Updates {
		if !wanted || update.New == "" || !strings.HasPrefix(update.Ref, forge.Heads) {
			continue
		}
		proposal.Branch = update.Ref
		if r, err := g.reviews.Create(ctx, push.Actor, proposal); err != nil {
			fmt.Fprintf(&message, "dim: pushed, but opened no review: %v\n", err)
		} else {
			fmt.Fprintf(&message, "dim: review %d is open, %s into %s: dim review show %s %[1]d\n", r.Number, r.Branch, r.Into, r.Project)
		}
	}
	// Last, so that the run which gates a review goes first.
	message.WriteString(g.ci.Pushed(ctx, push))
	forgetErr := g.projects.ForgetPush(push.Repo)
	return message.String(), errors.Join(err, forgetErr)
}

// finishPushes does for the pushes that a crash cut short what follows every
// push: the log, the owners of new branches, and reviews.
func (g gate) finishPushes(ctx context.Context) {
	pushes, failures := g.projects.InterruptedPushes(ctx)
	for _, push := range pushes {
		finish := g.Landed
		if push.Logged {
			finish = g.startReviewsAndRuns
		}
		_, err := finish(ctx, push.Push)
		failures = errors.Join(failures, err)
	}
	if failures != nil {
		log.Printf("finish interrupted pushes: %v", failures)
	}
}

// proposalIn reads a push's options. Those that are not dim's are left alone:
// users set options for other hosts globally.
func proposalIn(push forge.Push) (proposal review.Proposal, wanted bool, err error) {
	proposal = review.Proposal{Project: push.Repo.Project, Repository: push.Repo.Alias}
	for _, option := range push.Options {
		switch key, value, _ := strings.Cut(option, "="); {
		case option == "review":
		case key == "review.into":
			proposal.Into = value
		case key == "review.title":
			proposal.Title = value
		case strings.HasPrefix(key, "review"):
			return proposal, false, refusal.New("unknown push option %q: use review, review.into=BRANCH or review.title=TEXT", option)
		default:
			continue
		}
		wanted = true
	}
	return proposal, wanted, nil
}
