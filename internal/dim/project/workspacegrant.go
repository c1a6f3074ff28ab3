package project

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A WorkspaceGrant is one workspace's credentials, good for one project until revoked.
type WorkspaceGrant struct {
	Version   state.Version `json:"schemaVersion"`
	Workspace string        `json:"workspace"`
	// ID owns the branches that the workspace makes.
	ID              string `json:"workspaceId"`
	Project         string `json:"project"`
	GitToken        string `json:"gitToken,omitempty"`
	ControllerToken string `json:"controllerToken,omitempty"`
}

// Actor is who acts under the workspace grant.
func (g WorkspaceGrant) Actor() forge.Actor { return forge.Actor{Workspace: g.Workspace, ID: g.ID} }

// NewSecret returns 32 random bytes, fit for a URL.
func NewSecret() string {
	var secret [32]byte
	_, _ = rand.Read(secret[:])
	return base64.RawURLEncoding.EncodeToString(secret[:])
}

// SameSecret compares in constant time. An empty secret matches nothing.
func SameSecret(given, secret string) bool {
	return secret != "" && subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func (s *Store) grantsDir() string { return filepath.Join(s.root, "workspace-grants") }

func (s *Store) WorkspaceGrant(workspace string) (WorkspaceGrant, error) {
	if err := CheckName("workspace name", workspace); err != nil {
		return WorkspaceGrant{}, err
	}
	grant, err := state.ReadJSON[WorkspaceGrant](filepath.Join(s.grantsDir(), workspace))
	if errors.Is(err, fs.ErrNotExist) {
		err = refusal.NotFound("workspace %q has no grant", workspace)
	}
	return grant, err
}

// Issue gives a workspace its credentials, or returns those that it has. An
// earlier workspace grant's id, if given, keeps that workspace's branches its own.
func (s *Store) Issue(name, workspace, id string) (WorkspaceGrant, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.Get(name); err != nil {
		return WorkspaceGrant{}, err
	}
	grant, err := s.WorkspaceGrant(workspace)
	if err == nil && grant.Project != name {
		return WorkspaceGrant{}, refusal.New("workspace %s already belongs to project %s: choose another name", workspace, grant.Project)
	}
	if !IsMissing(err) {
		return grant, err
	}
	grant = WorkspaceGrant{
		Workspace: workspace, ID: cmp.Or(id, uuid.NewString()), Project: name,
		GitToken: workspace + "." + NewSecret(), ControllerToken: workspace + "." + NewSecret(),
	}
	if err := state.WriteJSON(filepath.Join(s.grantsDir(), workspace), grant); err != nil {
		return WorkspaceGrant{}, err
	}
	return grant, s.Log(name, Event{Kind: "grant", Detail: workspace})
}

// Revoke ends a workspace's credentials at once.
func (s *Store) Revoke(workspace string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	grant, err := s.WorkspaceGrant(workspace)
	if err != nil && !errors.Is(err, state.ErrDamaged) {
		return err
	}
	if err := state.Remove(filepath.Join(s.grantsDir(), workspace)); err != nil || grant.Project == "" {
		return err
	}
	return s.Log(grant.Project, Event{Kind: "revoke", Detail: workspace})
}

// WorkspaceGrants lists all workspace grants, without their secrets. A damaged one has no project.
func (s *Store) WorkspaceGrants() ([]WorkspaceGrant, error) {
	names, err := RecordNames(s.grantsDir(), "")
	var grants []WorkspaceGrant
	for _, name := range names {
		grant, _ := s.WorkspaceGrant(name)
		grant.Workspace, grant.GitToken, grant.ControllerToken = name, "", ""
		grants = append(grants, grant)
	}
	return grants, err
}

// ByGitToken finds the workspace grant that a Git client's password belongs to.
func (s *Store) ByGitToken(token string) (WorkspaceGrant, bool) {
	grant := s.namedBy(token)
	return grant, SameSecret(token, grant.GitToken)
}

// ByControllerToken finds the workspace grant that a caller of the workspace API holds.
func (s *Store) ByControllerToken(token string) (WorkspaceGrant, bool) {
	grant := s.namedBy(token)
	return grant, SameSecret(token, grant.ControllerToken)
}

// namedBy returns the credentials of the workspace that a token starts with, without checking the token.
func (s *Store) namedBy(token string) WorkspaceGrant {
	grant, _ := s.WorkspaceGrant(token[:max(strings.LastIndexByte(token, '.'), 0)])
	return grant
}
