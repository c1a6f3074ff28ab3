package review

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A Service holds the reviews of all projects. Only the controller has one.
type Service struct {
	projects *project.Store
	host     forge.Host
	ci       CI
	watchers []func(Review)

	mu    sync.Mutex
	books map[string]*book
}

// NewService keeps reviews beside each project's log.
func NewService(projects *project.Store, host forge.Host, ci CI) *Service {
	return &Service{projects: projects, host: host, ci: ci, books: map[string]*book{}}
}

// A book is one project's reviews. Its lock orders all that happens to them.
type book struct {
	sync.Mutex
	*Service
	project project.Project
	reviews map[int]Review
	damaged map[int]error
	last    int
}

// open returns a project's book, locked.
func (s *Service) open(ctx context.Context, name string) (*book, error) {
	p, err := s.projects.Get(name)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	b := s.books[p.ID]
	if b == nil {
		b = &book{Service: s}
		s.books[p.ID] = b
	}
	s.mu.Unlock()
	b.Lock()
	b.project = p
	if b.reviews == nil {
		if err := b.load(context.WithoutCancel(ctx)); err != nil {
			b.reviews = nil
			b.Unlock()
			return nil, err
		}
	}
	return b, nil
}

func (b *book) dir() string { return filepath.Join(b.projects.DataDir(b.project.Name), "reviews") }

func (b *book) path(number int) string { return filepath.Join(b.dir(), strconv.Itoa(number)+".json") }

func (b *book) load(ctx context.Context) error {
	files, err := os.ReadDir(b.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	b.reviews, b.damaged = map[int]Review{}, map[int]error{}
	for _, file := range files {
		number, err := strconv.Atoi(strings.TrimSuffix(file.Name(), ".json"))
		if err != nil {
			continue
		}
		b.last = max(b.last, number)
		r, err := state.ReadJSON[Review](b.path(number))
		if err == nil && r.Version > recordVersion {
			err = fmt.Errorf("review %d was saved by a newer dim: upgrade this one", number)
		}
		if err != nil {
			log.Print(err)
			b.damaged[number] = err
			continue
		}
		b.reviews[number] = r
		if r.Merging != nil {
			if err := b.settle(ctx, &r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *book) save(r *Review) error {
	r.UpdatedAt = time.Now().UTC()
	if err := state.WriteJSON(b.path(r.Number), *r); err != nil {
		return err
	}
	was := b.reviews[r.Number]
	b.reviews[r.Number] = *r
	for _, tell := range b.watchers {
		tell(*r)
	}
	if was.Head != r.Head || was.State.Active() != r.State.Active() {
		b.ci.Reviewed(context.Background(), *r)
	}
	return nil
}

func (b *book) log(r Review, actor forge.Actor, kind, detail string) error {
	return b.projects.Log(r.Project, project.Event{
		Kind: kind, Actor: actor.String(), Repo: r.Repository, Review: r.Number, Ref: forge.Heads + r.Branch, Commit: r.Head, Detail: detail,
	})
}

// follow moves a review to its branch's commit, which voids any verdict.
func (b *book) follow(r *Review, head string) error {
	if !r.State.Active() || head == "" || head == r.Head {
		return nil
	}
	r.Head, r.State = head, Open
	return b.save(r)
}

// tips are the commits of a review's two branches. A missing one is empty.
type tips struct{ head, target string }

// with calls use on one review, brought up to date, while its book is locked.
func (s *Service) with(ctx context.Context, id ID, use func(*book, *Review, tips) error) (Review, error) {
	b, err := s.open(ctx, id.Project)
	if err != nil {
		return Review{}, err
	}
	defer b.Unlock()
	r, ok := b.reviews[id.Number]
	if err := b.damaged[id.Number]; err != nil {
		return r, err
	}
	if !ok || !b.holds(r) {
		return r, refusal.NotFound("project %s has no review %d: see `dim review list %[1]s --all`", id.Project, id.Number)
	}
	r.Comments = slices.Clone(r.Comments)
	now := tips{r.Head, r.Target}
	if r.State.Active() {
		refs, err := s.host.Local(r.Repo()).Refs(ctx, forge.Heads+r.Branch, forge.Heads+r.Into)
		if err != nil {
			return r, err
		}
		now = tips{refs[forge.Heads+r.Branch], refs[forge.Heads+r.Into]}
	}
	if err := b.follow(&r, now.head); err != nil {
		return r, err
	}
	err = use(b, &r, now)
	return r, err
}

func (b *book) holds(r Review) bool {
	_, err := b.project.Repository(r.Repository)
	return err == nil
}

// List returns a project's active reviews, or all of them, oldest first.
func (s *Service) List(ctx context.Context, name string, all bool) ([]Review, error) {
	b, err := s.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer b.Unlock()
	reviews := []Review{}
	for _, number := range slices.Sorted(maps.Keys(b.reviews)) {
		if r := b.reviews[number]; b.holds(r) && (all || r.State.Active()) {
			reviews = append(reviews, r)
		}
	}
	return reviews, nil
}

// Moved tells the reviews of a repository that branches have moved. It voids
// their verdicts, and closes those whose branch is gone.
func (s *Service) Moved(ctx context.Context, push forge.Push) error {
	b, err := s.open(ctx, push.Repo.Project)
	if err != nil {
		return err
	}
	defer b.Unlock()
	return b.moved(ctx, push)
}

func (b *book) moved(ctx context.Context, push forge.Push) error {
	var failures error
	for _, r := range b.reviews {
		if r.Repository != push.Repo.Alias || !r.State.Active() {
			continue
		}
		i := slices.IndexFunc(push.Updates, func(u forge.Update) bool { return u.Ref == forge.Heads+r.Branch })
		switch {
		case i < 0:
		case push.Updates[i].New == "":
			failures = errors.Join(failures, b.close(ctx, &r, push.Actor, "The branch was deleted."))
		default:
			failures = errors.Join(failures, b.follow(&r, push.Updates[i].New))
		}
	}
	return failures
}

// Forget deletes the reviews of a repository that was deleted.
func (s *Service) Forget(ctx context.Context, repo forge.Repo) error {
	b, err := s.open(ctx, repo.Project)
	if err != nil {
		return err
	}
	defer b.Unlock()
	var failures error
	for number, r := range b.reviews {
		if r.Repository == repo.Alias {
			// The record stays, of no repository, so that its number is not used again.
			failures = errors.Join(failures, b.save(&Review{Version: recordVersion, ID: ID{repo.Project, number}, State: Closed}))
		}
	}
	return failures
}
