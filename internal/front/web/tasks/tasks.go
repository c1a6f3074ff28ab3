// Package tasks serves the review page over the tasks of dabs.
package tasks

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/change"
	"paddock/internal/change/check"
	"paddock/internal/front/web"
	"paddock/internal/git"
	"paddock/internal/place/checkpoint"
	"paddock/internal/sys/refusal"
	"paddock/internal/task"
)

type source struct {
	engine *box.Engine
	tasks  *task.Tasks
	// life ends with the command. An action goes by it, and so outlasts the tab that began it.
	life context.Context
}

// NewPage makes the page for a listener at address.
func NewPage(life context.Context, engine *box.Engine, tasks *task.Tasks, address string) *web.Page {
	return web.New(source{engine, tasks, life}, address)
}

func (source) Words() web.Words {
	return web.Words{
		Program: "dabs", Command: "dabs web", Plural: "Tasks", Some: "This repository", All: "Every repository",
		Empty: "No tasks yet. One that is started appears here.",
	}
}

func (s source) List(ctx context.Context, all bool) ([]web.Entry, error) {
	scope := task.Here
	if all {
		scope = task.All
	}
	tasks, err := s.tasks.List(ctx, scope)
	entries := make([]web.Entry, len(tasks))
	for i, t := range tasks {
		review, _ := t.Review() // the task's own page tells of a damaged record
		entries[i] = entryOf(t, review, all)
	}
	return entries, err
}

// find takes only a whole name, since the start of one may come to mean another task.
func (s source) find(ctx context.Context, name string) (*task.Task, error) {
	t, err := s.tasks.Find(ctx, name)
	if errors.Is(err, node.ErrNoMatch) || (err == nil && t.Name != name) {
		return nil, refusal.NotFound("There is no task %s. It may have been removed.", name)
	}
	return t, err
}

func (s source) Open(ctx context.Context, name string) (*web.Change, error) {
	t, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	review, err := t.Review()
	if err != nil {
		return nil, err
	}
	proposal, err := s.engine.Places.Review(ctx, t.Name)
	if err != nil {
		return nil, err
	}
	held := &heldWork{task: t, proposals: []*box.Proposal{proposal}}
	return &web.Change{
		Status: s.statusOf(ctx, t, review, proposal), Set: proposal.Set, Since: held.since, Close: held.close,
		DraftFile: filepath.Join(box.ReviewDir(t.Place), "draft.json"),
	}, nil
}

// heldWork has the snapshots that one web.Change stands on.
type heldWork struct {
	task      *task.Task
	proposals []*box.Proposal
}

func (h *heldWork) since(ctx context.Context, look string) (*change.Set, []string, error) {
	news, err := h.task.ChangesSince(ctx, look)
	if errors.Is(err, checkpoint.ErrUnknown) {
		return nil, nil, refusal.NotFound("The work as it was at that look is no longer kept.")
	} else if err != nil {
		return nil, nil, err
	}
	h.proposals = append(h.proposals, news)
	return news.Set, news.Notes, nil
}

func (h *heldWork) close() {
	for _, proposal := range h.proposals {
		proposal.Close()
	}
}

// logName names the log of one check in one verdict. The time tells it from that of an earlier run.
func logName(verdict *check.Verdict, result check.Result) string {
	return strings.Join([]string{verdict.Key, verdict.Ended.Format(time.RFC3339Nano), result.Name}, " ")
}

func (s source) Log(ctx context.Context, name, log string) (string, error) {
	t, err := s.find(ctx, name)
	if err != nil {
		return "", err
	}
	gone := refusal.NotFound("That log is no longer kept.")
	key, _, _ := strings.Cut(log, " ")
	if key == "" || !git.IsHex(key) {
		return "", gone
	}
	verdicts := box.ChecksOf(t.Place)
	if verdict := verdicts.WithLogs(verdicts.Find(key)); verdict != nil {
		for _, result := range verdict.Results {
			if logName(verdict, result) == log {
				return result.Log, nil
			}
		}
	}
	return "", gone
}
