// Package project keeps dim's projects: their repositories, manifests, ref
// mappings, credentials and log, and moves commits to and from their origins.
package project

import (
	"slices"
	"strings"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A Phase is how far a project or a repository has come.
type Phase string

const (
	Creating  Phase = "creating"
	Importing Phase = "importing"
	Ready     Phase = "ready"
	Failed    Phase = "error"
)

const (
	ProtectionPending = "pending"
	ProtectionApplied = "applied"
)

// Status is common to all records.
type Status struct {
	Phase     Phase     `json:"phase"`
	Error     string    `json:"error,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// SetPhase moves to phase, or to Failed if a failure is given.
func (s *Status) SetPhase(phase Phase, failure string) {
	s.Phase, s.Error, s.UpdatedAt = phase, failure, time.Now().UTC()
	if failure != "" {
		s.Phase = Failed
	}
	if s.CreatedAt.IsZero() {
		s.CreatedAt = s.UpdatedAt
	}
}

// A Project is a namespace of repositories, one of which is its root.
type Project struct {
	Version      state.Version `json:"schemaVersion"`
	ID           string        `json:"id"`
	Name         string        `json:"name"`
	GitNamespace string        `json:"gitNamespace"`
	RootAlias    string        `json:"rootRepositoryAlias,omitempty"`
	RootRef      string        `json:"rootRef,omitempty"`
	Status
	Repositories []Repository `json:"repositories"`
}

type Repository struct {
	Alias        string       `json:"alias"`
	HostURL      string       `json:"hostUrl"`
	WorkspaceURL string       `json:"workspaceUrl"`
	Connections  []Connection `json:"connections"`
	// DefaultRef is the branch that a clone checks out. It may not exist yet.
	DefaultRef        string   `json:"defaultRef"`
	ProtectedPatterns []string `json:"protectedPatterns"`
	OpenDefault       bool     `json:"openDefault"` // protect: []
	ProtectionPhase   string   `json:"protectionPhase"`
	Status
}

// A Connection is where a repository came from.
type Connection struct {
	Name    string  `json:"name"`
	URL     string  `json:"url"`
	Mapping Mapping `json:"refNamespace,omitzero"`
}

// Origin returns the repository's connection, whose URL is empty if it has none.
func (r Repository) Origin() Connection {
	if len(r.Connections) == 0 {
		return Connection{}
	}
	return r.Connections[0]
}

func (r *Repository) setProtect(patterns []string) {
	r.ProtectedPatterns, r.OpenDefault = append([]string{}, patterns...), patterns != nil && len(patterns) == 0
}

// Protect returns the protected patterns as a Spec has them: nil if unset, and empty for `protect: []`.
func (r Repository) Protect() []string {
	if len(r.ProtectedPatterns) == 0 && !r.OpenDefault {
		return nil
	}
	return r.ProtectedPatterns
}

// Protection returns the part of a repository's rules that forge.Host.Protect reads.
func (r Repository) Protection() forge.Rules {
	return forge.Rules{Protected: r.ProtectedPatterns, Default: r.DefaultRef, OpenDefault: r.OpenDefault}
}

func (r Repository) hasProtectionOf(other Repository) bool {
	return r.DefaultRef == other.DefaultRef && r.OpenDefault == other.OpenDefault && slices.Equal(r.ProtectedPatterns, other.ProtectedPatterns)
}

func (p *Project) find(alias string) *Repository {
	if i := slices.IndexFunc(p.Repositories, func(r Repository) bool { return r.Alias == alias }); i >= 0 {
		return &p.Repositories[i]
	}
	return nil
}

func (p Project) Repository(alias string) (Repository, error) {
	if repo := p.find(alias); repo != nil {
		return *repo, nil
	}
	return Repository{}, refusal.NotFound("project %s has no repository %q: see `dim repo list %[1]s`", p.Name, alias)
}

// ReadyRepository returns a repository whose import has finished.
func (p Project) ReadyRepository(alias string) (Repository, error) {
	repo, err := p.Repository(alias)
	if err == nil && repo.Phase != Ready {
		err = refusal.New("the import of %s/%s has not finished: run the command that added it again", p.Name, alias)
	}
	return repo, err
}

// CheckName vets the name of a project, alias, upstream or workspace.
func CheckName(what, name string) error {
	const first = "abcdefghijklmnopqrstuvwxyz0123456789"
	if name == "" || len(name) > 48 || !strings.Contains(first, name[:1]) || strings.Trim(name, first+"_.-") != "" {
		return refusal.New("invalid %s %q: use up to 48 of a-z, 0-9, _ . and -, starting with a letter or digit", what, name)
	}
	return nil
}

// BranchRef turns a branch, short or full, into its full name.
func BranchRef(name string) (string, error) {
	short := forge.Short(name)
	if !git.ValidRef(short) || short == "HEAD" || short[0] == '-' || strings.HasPrefix(short, "refs/") {
		return "", refusal.New("%q is not a branch name", name)
	}
	return forge.Heads + short, nil
}
