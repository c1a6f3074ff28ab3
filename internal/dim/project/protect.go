package project

import (
	"context"
	"slices"

	"paddock/internal/dim/forge"
)

// Guarded returns the part of a repository's rules that forge.Host.Protect reads.
func (r Repository) Guarded() forge.Rules {
	return forge.Rules{Protected: r.ProtectedPatterns, Default: r.DefaultRef, OpenDefault: r.OpenDefault}
}

// protectChanged tells the Git host of new protection before it is recorded,
// so that a setting which the host cannot enforce is refused.
func (s *Store) protectChanged(before, after Project) error {
	for _, repo := range after.Repositories {
		was := before.find(repo.Alias)
		if was != nil && was.DefaultRef == repo.DefaultRef && was.OpenDefault == repo.OpenDefault && slices.Equal(was.ProtectedPatterns, repo.ProtectedPatterns) {
			continue
		}
		if err := s.host.Protect(context.Background(), forge.Repo{Project: after.Name, Alias: repo.Alias}, repo.Guarded()); err != nil {
			return err
		}
	}
	return nil
}
