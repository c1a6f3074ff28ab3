package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/forge"
	"paddock/internal/state"
)

// A pendingPush was accepted, and is not in the log yet. A repository has at
// most one, as its pushes land one at a time.
type pendingPush struct {
	Version  int        `json:"schemaVersion"`
	Accepted time.Time  `json:"accepted"`
	Push     forge.Push `json:"push"`
}

func (s *Store) pendingPath(id forge.Repo) string {
	return filepath.Join(s.DataDir(id.Project), "pending", id.Alias+".json")
}

// ExpectPush notes a push before its refs move, until RecordPush.
func (s *Store) ExpectPush(push forge.Push) error {
	return state.WriteJSON(s.pendingPath(push.Repo), pendingPush{recordVersion, time.Now().UTC(), push})
}

func (s *Store) dropPending(id forge.Repo) error {
	if err := os.Remove(s.pendingPath(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// UnrecordedPushes returns the pushes that a crash cut short, each with those
// of its updates that happened and are missing from the log. Call it before
// any ref can move again.
func (s *Store) UnrecordedPushes(ctx context.Context) (pushes []forge.Push, failures error) {
	const pattern = "project-data/*/pending/*.json"
	files, failures := fs.Glob(os.DirFS(s.root), pattern)
	for _, file := range files {
		push, err := s.unrecorded(ctx, filepath.Join(s.root, file))
		if failures = errors.Join(failures, err); err == nil {
			pushes = append(pushes, push)
		}
	}
	return pushes, failures
}

func (s *Store) unrecorded(ctx context.Context, path string) (forge.Push, error) {
	pending, err := state.ReadJSON[pendingPush](path)
	push := pending.Push
	if err != nil {
		return push, err
	}
	refs, refsErr := forge.Refs(ctx, s.host.Local(push.Repo))
	events, err := s.Events(push.Repo.Project)
	logged := map[string]bool{}
	for _, event := range events {
		if event.Kind == "push" && event.Repo == push.Repo.Alias && !event.Time.Before(pending.Accepted) {
			logged[event.Ref] = true
		}
	}
	push.Updates = slices.DeleteFunc(push.Updates, func(u forge.Update) bool { return refs[u.Ref] != u.New || logged[u.Ref] })
	return push, errors.Join(refsErr, err)
}
