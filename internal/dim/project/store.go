package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/uuid"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A Store is the projects under one state root. Only the controller has one.
type Store struct {
	root   string
	host   forge.Host
	origin string // of the Git host, as this machine reaches it
	// PruneWarm deletes the warm states of a project that is going. At a purge, none may stay.
	PruneWarm func(name string, purge bool) error

	mu    sync.Mutex // locked while a record changes
	logMu sync.Mutex
}

func NewStore(root string, host forge.Host, origin string) *Store {
	return &Store{root: root, host: host, origin: origin, PruneWarm: func(string, bool) error { return nil }}
}

func (s *Store) Root() string { return s.root }

// DataDir is the folder of what outlives `project remove`: the log and the reviews.
func (s *Store) DataDir(name string) string { return filepath.Join(s.root, "project-data", name) }

// CIDir is the folder of a project's runs, and RunBoxesDir that of their boxes' nodes.
func (s *Store) CIDir(name string) string       { return filepath.Join(s.DataDir(name), "ci") }
func (s *Store) RunBoxesDir(name string) string { return filepath.Join(s.CIDir(name), "nodes") }

func (s *Store) path(name string) string { return filepath.Join(s.root, "projects", name+".json") }

func (s *Store) removedPath(name string) string {
	return filepath.Join(s.DataDir(name), "removed.json")
}

func (s *Store) Get(name string) (Project, error) {
	if err := CheckName("project name", name); err != nil {
		return Project{}, err
	}
	p, err := state.ReadJSON[Project](s.path(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return p, refusal.NotFound("there is no project %q: see `dim project list`", name)
	case errors.Is(err, state.ErrDamaged):
		return p, fmt.Errorf("%w; `dim project remove %s` drops it and keeps the repositories", err, name)
	case err != nil:
		return p, err
	}
	s.fillURLs(&p)
	return p, nil
}

func (s *Store) Repository(id forge.Repo) (Repository, error) {
	p, err := s.Get(id.Project)
	if err != nil {
		return Repository{}, err
	}
	return p.Repository(id.Alias)
}

// Open returns a repository with the refs that match patterns, by default all.
func (s *Store) Open(ctx context.Context, id forge.Repo, patterns ...string) (Managed, error) {
	repo, err := s.Repository(id)
	if err != nil {
		return Managed{}, err
	}
	local := s.host.Local(id)
	refs, err := local.Refs(ctx, patterns...)
	return Managed{Repository: repo, GitDir: local.Dir, Refs: refs}, err
}

// fillURLs fills in the URLs, which follow the Git host's port.
func (s *Store) fillURLs(p *Project) {
	for i := range p.Repositories {
		repo := &p.Repositories[i]
		path := forge.Repo{Project: p.Name, Alias: repo.Alias}.Path()
		repo.HostURL, repo.WorkspaceURL = s.origin+path, forge.WorkspaceOrigin+path
	}
}

// List returns every project. One whose record is damaged is in phase error.
func (s *Store) List() ([]Project, error) {
	names, err := Names(s.root)
	var projects []Project
	for _, name := range names {
		p, err := s.Get(name)
		if err != nil {
			p = Project{Name: name, Status: Status{Phase: Failed, Error: err.Error()}}
		}
		projects = append(projects, p)
	}
	return projects, err
}

// Names lists the projects under a state root, without reading them.
func Names(root string) ([]string, error) {
	return RecordNames(filepath.Join(root, "projects"), ".json")
}

// change edits a project and saves it, under the lock.
func (s *Store) change(name string, edit func(*Project) error) (Project, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, err := s.Get(name)
	if err != nil {
		return p, err
	}
	before := Project{Repositories: slices.Clone(p.Repositories)}
	if err := edit(&p); err != nil {
		return p, err
	}
	// The Git host is told first, so that protection which it cannot enforce is refused.
	for _, repo := range p.Repositories {
		if was := before.find(repo.Alias); was != nil && was.hasProtectionOf(repo) {
			continue
		}
		if err := s.host.Protect(context.Background(), forge.Repo{Project: name, Alias: repo.Alias}, repo.Protection()); err != nil {
			return p, err
		}
	}
	p.SetPhase(p.Phase, p.Error)
	s.fillURLs(&p)
	return p, state.WriteJSON(s.path(name), p)
}

// CheckNew refuses to create p again once it is ready.
func (p Project) CheckNew() error {
	if p.Phase == Ready {
		return refusal.New("project %s already exists: `dim repo apply %[1]s` adds what its manifest lists", p.Name)
	}
	return nil
}

// Begin starts a project, or takes up one whose creation did not finish.
func (s *Store) Begin(name string) (Project, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, err := s.Get(name)
	if IsMissing(err) {
		p, err = Project{ID: uuid.NewString(), Name: name, GitNamespace: forge.Namespace(name), Repositories: []Repository{}}, nil
	}
	if err != nil {
		return p, err
	}
	if err := p.CheckNew(); err != nil {
		return p, err
	}
	p.SetPhase(Creating, "")
	return p, state.WriteJSON(s.path(name), p)
}

// IsMissing reports whether err says that there is no such thing.
func IsMissing(err error) bool { return refusal.Status(err) == http.StatusNotFound }

// Finish ends a project's creation, which succeeded unless a failure is given.
func (s *Store) Finish(name, failure string) (Project, error) {
	return s.change(name, func(p *Project) error {
		if p.Phase != Ready {
			p.SetPhase(Ready, failure)
		}
		return nil
	})
}

// Remove forgets a project. Its repositories, reviews and log stay for a later
// project of the same name.
func (s *Store) Remove(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, err := s.Get(name)
	if err != nil && !errors.Is(err, state.ErrDamaged) {
		return err
	}
	if err := s.checkUnused(name); err != nil {
		return err
	}
	if err := s.PruneWarm(name, false); err != nil {
		return err
	}
	kept := s.kept(name)
	for _, repo := range kept.Repositories {
		if now := p.find(repo.Alias); now == nil {
			p.Repositories = append(p.Repositories, repo)
		} else if now.Phase != Ready {
			*now = repo
		}
	}
	if err := state.WriteJSON(s.removedPath(name), p); err != nil {
		return err
	}
	if err := s.Log(name, Event{Kind: "remove"}); err != nil {
		return err
	}
	return state.Remove(s.path(name))
}

// kept returns what `remove` left of a project, if anything.
func (s *Store) kept(name string) Project {
	p, _ := state.ReadJSON[Project](s.removedPath(name))
	return p
}

// Purge deletes a project, or what Remove kept of one, for good.
func (s *Store) Purge(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.Get(name)
	if IsMissing(err) {
		if _, gone := os.Stat(s.DataDir(name)); gone != nil {
			return err
		}
	} else if refusal.Is(err) {
		return err
	}
	if err := s.checkUnused(name); err != nil {
		return err
	}
	// In this order, a purge that is cut short can be run again.
	if err := s.PruneWarm(name, true); err != nil {
		return err
	}
	if err := s.host.Purge(name); err != nil {
		return err
	}
	if err := state.Remove(s.DataDir(name)); err != nil {
		return err
	}
	return state.Remove(s.path(name))
}

func (s *Store) RunnerPath(name string) string {
	return filepath.Join(s.root, "ci-runners", name+".json")
}

func (s *Store) checkUnused(name string) error {
	if _, err := os.Stat(s.RunnerPath(name)); err == nil {
		return refusal.New("project %s still has a CI runner: run `dim ci runner disable %[1]s` first", name)
	}
	grants, err := s.WorkspaceGrants()
	var users []string
	for _, grant := range grants {
		if grant.Project == name {
			users = append(users, grant.Workspace)
		}
	}
	if users != nil {
		return refusal.New("project %s still has workspaces (%s): discard them first", name, strings.Join(users, ", "))
	}
	return err
}

// RecordNames lists the records in dir that are named like a project, without
// their suffix. A folder that does not exist has none.
func RecordNames(dir, suffix string) ([]string, error) {
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), suffix); ok && CheckName("", name) == nil {
			names = append(names, name)
		}
	}
	return names, err
}

// RecordNumbers lists the numbers of the files NUMBER.json in dir, in order.
func RecordNumbers(dir string) ([]int, error) {
	names, err := RecordNames(dir, ".json")
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
