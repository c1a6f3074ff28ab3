package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/state"
)

// A pendingPush was accepted, but its log entry, reviews or runs may not exist yet.
// A repository has at most one, as its pushes land one at a time.
type pendingPush struct {
	Version  state.Version `json:"schemaVersion"`
	Accepted time.Time     `json:"accepted"`
	Push     forge.Push    `json:"push"`
}

func (s *Store) pendingPath(id forge.Repo) string {
	return filepath.Join(s.DataDir(id.Project), "pending", id.Alias+".json")
}

// ExpectPush records a push before its refs move, so that it can be finished after a crash.
func (s *Store) ExpectPush(push forge.Push) error {
	return state.WriteJSON(s.pendingPath(push.Repo), pendingPush{Accepted: time.Now().UTC(), Push: push})
}

// ForgetPush deletes that record, once the push is in the log, and its reviews and runs exist.
func (s *Store) ForgetPush(id forge.Repo) error {
	if err := os.Remove(s.pendingPath(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// An InterruptedPush was cut short by a crash. It lists only the updates that happened.
type InterruptedPush struct {
	forge.Push
	Logged bool
}

// InterruptedPushes lists the pushes that are still pending. Call it before any ref can move again.
func (s *Store) InterruptedPushes(ctx context.Context) (pushes []InterruptedPush, failures error) {
	const pattern = "project-data/*/pending/*.json"
	files, failures := fs.Glob(os.DirFS(s.root), pattern)
	for _, file := range files {
		push, err := s.interruptedPush(ctx, filepath.Join(s.root, file))
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		pushes = append(pushes, push)
	}
	return pushes, failures
}

func (s *Store) interruptedPush(ctx context.Context, path string) (InterruptedPush, error) {
	pending, err := state.ReadJSON[pendingPush](path)
	push := InterruptedPush{Push: pending.Push}
	if err != nil {
		return push, err
	}
	refs, refsErr := s.host.Local(push.Repo).Refs(ctx)
	events, err := s.Events(push.Repo.Project)
	push.Logged = slices.ContainsFunc(events, func(event Event) bool {
		return event.Kind == "push" && event.Repo == push.Repo.Alias && !event.Time.Before(pending.Accepted)
	})
	push.Updates = slices.DeleteFunc(push.Updates, func(u forge.Update) bool { return refs[u.Ref] != u.New })
	return push, errors.Join(refsErr, err)
}
