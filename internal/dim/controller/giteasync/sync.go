// Package giteasync keeps projects in step with Gitea's pages: people's pushes,
// reviews as pull requests, and CI runs as commit statuses. It compares states
// and replays no events, so an outage or a crash loses nothing.
package giteasync

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/state"
)

const (
	pollInterval = 15 * time.Second
	maxParallel  = 4
)

// A Sync works on all projects. Only the controller has one.
type Sync struct {
	Host     *gitea.Host
	Gate     forge.Gate
	Projects *project.Store
	Reviews  *review.Service
	CI       *ci.Service

	busy forge.PerRepo[sync.Mutex]

	mu       sync.Mutex
	problems map[forge.Repo]string
	due      map[forge.Repo]bool
	wake     chan struct{}
}

// Watch subscribes to changes of reviews and runs. Call it before any use of the Sync, the
// reviews or CI.
func (s *Sync) Watch() {
	s.problems, s.due, s.wake = map[forge.Repo]string{}, map[forge.Repo]bool{}, make(chan struct{}, 1)
	s.Reviews.OnSave = func(r review.Review) { s.markDue(r.Repo()) }
	s.CI.OnChange = func(run ci.Run) { s.markDue(run.Repo) }
}

func (s *Sync) markDue(repo forge.Repo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due[repo] = true
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Start sends changes as they happen and polls for Gitea's, until ctx ends or stop is called.
func (s *Sync) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { s.run(ctx) })
	return func() { cancel(); running.Wait() }
}

func (s *Sync) run(ctx context.Context) {
	for poll := time.After(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-poll:
			repos, _ := s.Repos("")
			_ = s.Now(ctx, repos...) // Problems has the failures
			poll = time.After(pollInterval)
		case <-s.wake:
			repos, _ := s.Repos("")
			s.mu.Lock()
			repos = slices.DeleteFunc(repos, func(repo forge.Repo) bool { return !s.due[repo] })
			clear(s.due)
			s.mu.Unlock()
			_ = s.Now(ctx, repos...)
		}
	}
}

// Repos lists the repositories of one project or, without a name, of all.
func (s *Sync) Repos(name string) (repos []forge.Repo, err error) {
	projects := make([]project.Project, 1)
	if name == "" {
		projects, err = s.Projects.List()
	} else {
		projects[0], err = s.Projects.Get(name)
	}
	for _, p := range projects {
		for _, repo := range p.Repositories {
			repos = append(repos, forge.Repo{Project: p.Name, Alias: repo.Alias})
		}
	}
	return repos, err
}

// Now brings repositories in step.
func (s *Sync) Now(ctx context.Context, repos ...forge.Repo) error {
	var all errgroup.Group
	all.SetLimit(maxParallel)
	failures := make([]error, len(repos))
	for i, repo := range repos {
		all.Go(func() error {
			failures[i] = s.syncRepo(ctx, repo)
			return nil
		})
	}
	_ = all.Wait()
	return errors.Join(failures...)
}

func (s *Sync) syncRepo(ctx context.Context, repo forge.Repo) error {
	busy := s.busy.Of(repo)
	busy.Lock()
	defer busy.Unlock()
	err := s.compare(ctx, repo)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		delete(s.problems, repo)
		return nil
	}
	err = fmt.Errorf("%s/%s: %w", repo.Project, repo.Alias, err)
	if ctx.Err() == nil && s.problems[repo] != err.Error() {
		s.problems[repo] = err.Error()
		log.Printf("%q", err)
	}
	return err
}

// Problems says why the latest attempts failed, if any did.
func (s *Sync) Problems() []string {
	repos, _ := s.Repos("")
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.problems, func(repo forge.Repo, _ string) bool { return !slices.Contains(repos, repo) })
	return slices.Sorted(maps.Values(s.problems))
}

// A record is what has been sent to Gitea about one repository, and read from it.
type record struct {
	Version  state.Version           `json:"schemaVersion"`
	Replica  string                  `json:"twin"`     // the key of the replica that the rest is about
	Links    map[int]*link           `json:"links"`    // by review
	Statuses map[string]gitea.Status `json:"statuses"` // by commit and name
}

// A pass is one comparison of one repository.
type pass struct {
	*Sync
	record
	api  gitea.Login
	repo forge.Repo
}

func (p *pass) path() string { return filepath.Join(p.Host.Dir(p.repo), "pages.json") }

func (p *pass) save() error { return state.WriteJSON(p.path(), p.record) }

func (s *Sync) compare(ctx context.Context, repo forge.Repo) error {
	replica, err := s.Host.Verify(ctx, repo)
	if err != nil {
		return err
	}
	p := &pass{Sync: s, repo: repo}
	if p.api, err = s.Host.Login(ctx); err != nil {
		return err
	}
	if p.record, err = state.ReadJSON[record](p.path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if p.Replica != replica {
		p.record = record{Replica: replica, Links: map[int]*link{}, Statuses: map[string]gitea.Status{}}
	}
	// A failure of one part must not keep the others out of date.
	refsErr := s.Host.Refresh(ctx, repo, s.Gate)
	pullsErr := p.syncPulls(ctx)
	statusesErr := p.syncStatuses(ctx)
	return errors.Join(refsErr, pullsErr, statusesErr)
}
