package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"paddock/internal/box"
	"paddock/internal/change/pull"
)

// A Push is work that was prepared with LandRequest.IsForPush, on its way to a remote.
type Push struct {
	pull.Request
	// Unpublished counts the commits of the user's own branch that would go along.
	Unpublished int
	entry       *Entry
}

// PlanPush changes nothing. An empty remote is the usual one.
func (e *Entry) PlanPush(ctx context.Context, remote string) (*Push, error) {
	repo, branch, isWorktree := e.Branch()
	if !isWorktree {
		return nil, fmt.Errorf("%s is a copy, which has no branch to push: land it, and push from %s", e.Name, e.Onto)
	}
	request, err := pull.NewRequest(ctx, repo, remote, e.Onto, branch)
	if err != nil {
		return nil, err
	}
	unpublished, err := request.Unpublished(ctx, e.Base)
	return &Push{request, unpublished, e}, err
}

// Run pushes what a landing would land, and opens a pull request unless an earlier push has.
// If only the opening fails, it says so in a note and gives the link.
func (p *Push) Run(ctx context.Context, title, body string) (pushed box.Pushed, err error) {
	e := p.entry
	engine := e.landing.tasks.engine
	former := box.LastPush(e.Place)
	if former.Remote != p.Remote || former.Branch != p.Branch {
		former = box.Pushed{}
	}
	pushed = box.Pushed{Remote: p.Remote, Branch: p.Branch, Tree: e.Tree, URL: former.URL, IsOpen: former.IsOpen}
	if pushed.Commit, err = e.KeepCommits(ctx, e.landing.request.Squash); err != nil {
		return pushed, err
	}
	if err := p.Push(ctx, pushed.Commit, former.Commit); err != nil {
		return pushed, err
	}
	if !pushed.IsOpen {
		pushed.URL, err = p.Open(ctx, cmp.Or(title, e.title()), cmp.Or(body, e.description()))
		if pushed.IsOpen = err == nil; err != nil {
			pushed.URL = p.Link()
		}
		if err != nil && !errors.Is(err, pull.ErrNoClient) {
			engine.Note("warning: no pull request was opened: " + err.Error())
		}
	}
	return pushed, engine.Launcher.RecordPush(context.WithoutCancel(ctx), e.Place, pushed)
}

// title never comes from the task's prompt, which may be secret.
func (e *Entry) title() string {
	subject, _, _ := strings.Cut(e.landing.request.Squash.Message, "\n")
	if subject == "" && e.CommitCount == 1 {
		subject = e.Commits[0].Subject
	}
	return cmp.Or(subject, e.Name)
}

func (e *Entry) description() string {
	var text strings.Builder
	fmt.Fprintf(&text, "The work of %s.\n", e.Name)
	if len(e.Commits) > 1 && !e.landing.request.Squash.IsOn() {
		for _, commit := range e.Commits {
			text.WriteString("\n- " + commit.Subject)
		}
	}
	return text.String()
}
