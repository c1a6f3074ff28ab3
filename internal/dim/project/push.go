package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/state"
)

// owners records which workspace made each branch of a repository.
type owners struct {
	Version  state.Version     `json:"schemaVersion"`
	Branches map[string]string `json:"branches"`
}

func (s *Store) ownersPath(id forge.Repo) string {
	return filepath.Join(s.DataDir(id.Project), "owners", id.Alias+".json")
}

func (s *Store) owners(id forge.Repo) (map[string]string, error) {
	record, err := state.ReadJSON[owners](s.ownersPath(id))
	// Without a record nobody owns anything, which allows the least.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, state.ErrDamaged) || err == nil && record.Branches == nil {
		return map[string]string{}, nil
	}
	return record.Branches, err
}

// Rules returns the push rules of a repository as they stand.
func (s *Store) Rules(id forge.Repo) (forge.Rules, error) {
	repo, err := s.Repository(id)
	if err != nil {
		return forge.Rules{}, err
	}
	rules := repo.Protection()
	rules.Importing = repo.Phase == Importing
	rules.Seeding = repo.Origin().URL == "" && repo.ProtectionPhase == ProtectionPending
	rules.Owners, err = s.owners(id)
	return rules, err
}

// RecordPush logs a push that has landed, and who made its new branches.
func (s *Store) RecordPush(ctx context.Context, push forge.Push) error {
	branches, err := s.owners(push.Repo)
	if err != nil {
		return err
	}
	var events []Event
	changed := false
	for _, u := range push.Updates {
		event := Event{Kind: "push", Actor: push.Actor.String(), Repo: push.Repo.Alias, Ref: u.Ref, Old: u.Old, Commit: u.New}
		switch {
		case u.New == "":
			event.Detail = "deleted"
		case u.Old == "":
			event.Detail = "created"
		case u.Forced:
			event.Detail = "forced"
		}
		events = append(events, event)
		if (u.Old == "" || u.New == "") && branches[u.Ref] != "" {
			delete(branches, u.Ref)
			changed = true
		}
		if u.Old == "" && u.New != "" && !push.Actor.IsHost() && strings.HasPrefix(u.Ref, forge.Heads) {
			branches[u.Ref], changed = push.Actor.ID, true
		}
	}
	if changed {
		err = state.WriteJSON(s.ownersPath(push.Repo), owners{Branches: branches})
	}
	// The refs have moved, so each step is tried whatever became of the others.
	logErr := s.Log(push.Repo.Project, events...)
	defaultErr := s.adoptDefault(ctx, push)
	return errors.Join(err, logErr, defaultErr)
}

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
