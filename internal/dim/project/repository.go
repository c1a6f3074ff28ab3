package project

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// Declare makes a project's record of one repository match spec. A repository
// that comes back in phase importing awaits its import, and then Imported.
func (s *Store) Declare(ctx context.Context, name string, spec Spec) (Repository, error) {
	if err := spec.Check(); err != nil {
		return Repository{}, err
	}
	p, err := s.change(name, func(p *Project) error {
		step := p.Plan(spec)
		switch step.Action {
		case Conflict:
			return refusal.New("cannot add %s to %s: %s", spec.Alias, name, step.Detail)
		case Unchanged:
			return nil
		case Create:
			if err := s.create(ctx, p, spec); err != nil {
				return err
			}
		}
		repo := p.find(spec.Alias)
		repo.setProtect(spec.Protect)
		// Branches that `project remove` kept stay protected, unless the spec says otherwise.
		if kept, _ := s.kept(name).Repository(spec.Alias); step.Action != Update && spec.Protect == nil && len(kept.ProtectedPatterns) > 0 {
			repo.setProtect(kept.ProtectedPatterns)
		}
		if spec.URL != "" {
			repo.Connections = []Connection{{"origin", spec.URL, spec.Mapping}}
		}
		if step.Action == Update {
			repo.SetPhase(Ready, "")
			return s.Log(name, Event{Kind: "configure", Repo: spec.Alias, Detail: step.Detail})
		}
		if spec.Root {
			p.RootAlias, p.RootRef = spec.Alias, spec.Ref
		}
		repo.DefaultRef = cmp.Or(spec.Ref, repo.DefaultRef)
		if spec.URL != "" {
			repo.SetPhase(Importing, "")
			return nil
		}
		repo.SetPhase(Ready, "")
		return s.host.SetDefault(ctx, forge.Repo{Project: name, Alias: spec.Alias}, repo.DefaultRef)
	})
	if err != nil {
		return Repository{}, err
	}
	return p.Repository(spec.Alias)
}

func (s *Store) create(ctx context.Context, p *Project, spec Spec) error {
	repo := Repository{Alias: spec.Alias, Connections: []Connection{}, DefaultRef: forge.Heads + "main", ProtectionPhase: ProtectionPending}
	if kept, err := s.kept(p.Name).ReadyRepository(spec.Alias); err == nil {
		if was := kept.Origin(); spec.URL != "" && (was.URL != spec.URL || was.Mapping.Prefix != spec.Mapping.Prefix) {
			return refusal.New("the kept repository %s has another origin (%s): add it without a URL, or delete what was kept with `dim project purge %s`",
				spec.Alias, cmp.Or(was.URL, "none"), p.Name)
		}
		repo.DefaultRef, repo.ProtectionPhase = kept.DefaultRef, kept.ProtectionPhase
		repo.CreatedAt = kept.CreatedAt
	}
	p.Repositories = append(p.Repositories, repo)
	if err := s.host.Ensure(ctx, forge.Repo{Project: p.Name, Alias: spec.Alias}); err != nil {
		return err
	}
	return s.Log(p.Name, Event{Kind: "add", Repo: spec.Alias, Detail: cmp.Or(spec.URL, "empty") + ", protect: " + DescribeProtect(spec.Protect)})
}

func (s *Store) changeRepository(id forge.Repo, edit func(*Repository) error) (Repository, error) {
	p, err := s.change(id.Project, func(p *Project) error {
		if _, err := p.Repository(id.Alias); err != nil {
			return err
		}
		repo := p.find(id.Alias)
		repo.SetPhase(repo.Phase, repo.Error)
		return edit(repo)
	})
	if err != nil {
		return Repository{}, err
	}
	return p.Repository(id.Alias)
}

// Imported ends an import, which succeeded unless a failure is given. From then on the
// repository's protection applies.
func (s *Store) Imported(ctx context.Context, id forge.Repo, defaultRef, failure string) (Repository, error) {
	return s.changeRepository(id, func(repo *Repository) error {
		if repo.Phase == Ready {
			return nil
		}
		repo.SetPhase(Ready, failure)
		if failure != "" {
			return nil
		}
		repo.DefaultRef, repo.ProtectionPhase = cmp.Or(defaultRef, repo.DefaultRef), ProtectionApplied
		return s.host.SetDefault(ctx, id, repo.DefaultRef)
	})
}

// Protect starts a repository's protection. Patterns other than nil replace
// the ones that it has.
func (s *Store) Protect(id forge.Repo, patterns []string) (Repository, error) {
	if err := checkProtect(patterns); err != nil {
		return Repository{}, err
	}
	return s.changeRepository(id, func(repo *Repository) error {
		if patterns == nil && repo.ProtectionPhase == ProtectionApplied {
			return nil
		}
		if patterns != nil {
			repo.setProtect(patterns)
		}
		repo.ProtectionPhase = ProtectionApplied
		return s.Log(id.Project, Event{Kind: "configure", Repo: id.Alias, Detail: "protect: " + DescribeProtect(repo.Protect())})
	})
}

// Delete removes a repository other than the root for good.
func (s *Store) Delete(id forge.Repo) error {
	_, err := s.change(id.Project, func(p *Project) error {
		if _, err := p.Repository(id.Alias); err != nil {
			return err
		}
		if id.Alias == p.RootAlias {
			return refusal.New("%s is the root of %s: only `dim project purge %[2]s` deletes it", id.Alias, p.Name)
		}
		if err := s.checkUnused(p.Name); err != nil {
			return err
		}
		named := func(r Repository) bool { return r.Alias == id.Alias }
		p.Repositories = slices.DeleteFunc(p.Repositories, named)
		if kept := s.kept(p.Name); kept.find(id.Alias) != nil {
			kept.Repositories = slices.DeleteFunc(kept.Repositories, named)
			if err := state.WriteJSON(s.removedPath(p.Name), kept); err != nil {
				return err
			}
		}
		if err := s.host.Delete(id); err != nil {
			return err
		}
		if err := os.RemoveAll(s.ownersPath(id)); err != nil {
			return err
		}
		if err := s.ForgetPush(id); err != nil {
			return err
		}
		return s.Log(p.Name, Event{Kind: "delete", Repo: id.Alias})
	})
	return err
}

// adoptDefault makes the first branch that the host pushes to an empty
// repository its default, unless one was asked for.
func (s *Store) adoptDefault(ctx context.Context, push forge.Push) error {
	p, err := s.Get(push.Repo.Project)
	repo := p.find(push.Repo.Alias)
	first := slices.IndexFunc(push.Updates, func(u forge.Update) bool { return u.Old == "" && strings.HasPrefix(u.Ref, forge.Heads) })
	if repo == nil || first < 0 || !push.Actor.IsHost() || repo.Origin().URL != "" ||
		repo.ProtectionPhase == ProtectionApplied || p.RootAlias == repo.Alias && p.RootRef != "" {
		return err
	}
	refs, err := s.host.Local(push.Repo).Refs(ctx)
	if err != nil || refs[repo.DefaultRef] != "" {
		return err
	}
	_, err = s.changeRepository(push.Repo, func(repo *Repository) error {
		repo.DefaultRef = push.Updates[first].Ref
		return s.host.SetDefault(ctx, push.Repo, repo.DefaultRef)
	})
	return err
}
