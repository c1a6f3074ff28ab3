package project

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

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
