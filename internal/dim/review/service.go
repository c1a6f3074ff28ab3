package review

import (
	"context"
	"errors"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// CI checks merges. Its methods but Await may be called under a project's lock, so
// they must not call the Service.
type CI interface {
	// Checks judges the merge of an active review into target, the commit of its Into.
	Checks(ctx context.Context, r Review, target string) []Check
	// Known is Checks, but starts no run.
	Known(ctx context.Context, r Review, target string) []Check
	// Await is Checks, but waits for the verdict. Its target may be a commit that Into has yet to reach.
	Await(ctx context.Context, r Review, target string, progress func(string)) ([]Check, error)
	// Reviewed is told of a review that is new, has a new commit, or has ended.
	Reviewed(ctx context.Context, r Review)
	// Pushed is told of the branch that a merge moved.
	Pushed(ctx context.Context, push forge.Push) string
}

// A Service keeps the reviews of all projects. Only the controller has one.
type Service struct {
	projects *project.Store
	host     forge.Host
	ci       CI
	// OnSave is called whenever a review is saved. It must neither block nor call the
	// Service. Set it before calling any method.
	OnSave func(Review)

	// stopping ends at StopWaiting.
	stopping context.Context
	stop     context.CancelFunc

	byProject sync.Map // the *projectReviews of each project's ID
	trials    sync.Map // the last trial of each review's ID, for listings
	turns     sync.Map // for each lane, a channel that is full while a merge is at work in it
}

// NewService keeps reviews beside each project's log.
func NewService(projects *project.Store, host forge.Host, ci CI) *Service {
	stopping, stop := context.WithCancel(context.Background())
	return &Service{projects: projects, host: host, ci: ci, OnSave: func(Review) {}, stopping: stopping, stop: stop}
}

// StopWaiting ends all waits, now and from now on, so that none holds up a controller that stops.
func (s *Service) StopWaiting() { s.stop() }

// projectReviews are one project's reviews. Their lock orders all that happens to them.
type projectReviews struct {
	sync.Mutex
	*Service
	project project.Project
	reviews map[int]Review
	damaged map[int]error
	last    int
	saved   chan struct{} // closed and replaced at every change
}

// open returns a project's reviews, locked.
func (s *Service) open(ctx context.Context, name string) (*projectReviews, error) {
	current, err := s.projects.Get(name)
	if err != nil {
		return nil, err
	}
	known, _ := s.byProject.LoadOrStore(current.ID, &projectReviews{Service: s, saved: make(chan struct{})})
	p := known.(*projectReviews)
	p.Lock()
	p.project = current
	if p.reviews == nil {
		if err := p.load(context.WithoutCancel(ctx)); err != nil {
			p.reviews = nil
			p.Unlock()
			return nil, err
		}
	}
	return p, nil
}

func (p *projectReviews) dir() string {
	return filepath.Join(p.projects.DataDir(p.project.Name), "reviews")
}

func (p *projectReviews) path(number int) string {
	return filepath.Join(p.dir(), strconv.Itoa(number)+".json")
}

func (p *projectReviews) load(ctx context.Context) error {
	numbers, err := project.RecordNumbers(p.dir())
	if err != nil {
		return err
	}
	p.reviews, p.damaged = map[int]Review{}, map[int]error{}
	for _, number := range numbers {
		p.last = max(p.last, number)
		r, err := state.ReadJSON[Review](p.path(number))
		if err != nil {
			log.Print(err)
			p.damaged[number] = err
			continue
		}
		p.reviews[number] = r
		if r.Merging != nil {
			if err := p.finishMerge(ctx, &r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *projectReviews) save(r *Review) error {
	r.UpdatedAt = time.Now().UTC()
	if err := state.WriteJSON(p.path(r.Number), *r); err != nil {
		return err
	}
	was := p.reviews[r.Number]
	p.reviews[r.Number] = *r
	close(p.saved)
	p.saved = make(chan struct{})
	p.OnSave(*r)
	if was.Head != r.Head || was.State.Active() != r.State.Active() {
		p.ci.Reviewed(context.Background(), *r)
	}
	return nil
}

func (p *projectReviews) log(r Review, actor forge.Actor, kind, detail string) error {
	return p.projects.Log(r.Project, project.Event{
		Kind: kind, Actor: actor.String(), Repo: r.Repository, Review: r.Number, Ref: forge.Heads + r.Branch, Commit: r.Head, Detail: detail,
	})
}

// updateHead moves a review to its branch's commit, which voids any verdict.
func (p *projectReviews) updateHead(r *Review, head string) error {
	if !r.State.Active() || head == "" || head == r.Head {
		return nil
	}
	r.Head, r.State, r.PushedAt = head, Open, time.Now().UTC()
	return p.save(r)
}

// tips are the commits of a review's two branches. A missing one is empty.
type tips struct{ head, target string }

func (s *Service) readTips(ctx context.Context, r Review) (tips, error) {
	branch, into := forge.Heads+r.Branch, forge.Heads+r.Into
	refs, err := s.host.Local(r.Repo()).Refs(ctx, branch, into)
	return tips{head: refs[branch], target: refs[into]}, err
}

// with calls use on one review, brought up to date, under its project's lock.
func (s *Service) with(ctx context.Context, id ID, use func(*projectReviews, *Review, tips) error) (Review, error) {
	p, err := s.open(ctx, id.Project)
	if err != nil {
		return Review{}, err
	}
	defer p.Unlock()
	r, ok := p.reviews[id.Number]
	if err := p.damaged[id.Number]; err != nil {
		return r, err
	}
	if !ok || !p.hasRepository(r) {
		return r, refusal.NotFound("project %s has no review %d: see `dim review list %[1]s --all`", id.Project, id.Number)
	}
	r.Comments = slices.Clone(r.Comments)
	now := tips{r.Head, r.Target}
	if r.State.Active() {
		if now, err = s.readTips(ctx, r); err != nil {
			return r, err
		}
	}
	if err := p.updateHead(&r, now.head); err != nil {
		return r, err
	}
	err = use(p, &r, now)
	return r, err
}

// hasRepository is false for a review whose repository has been deleted.
func (p *projectReviews) hasRepository(r Review) bool {
	_, err := p.project.Repository(r.Repository)
	return err == nil
}

// List returns a project's active reviews, or all of them, oldest first.
func (s *Service) List(ctx context.Context, name string, all bool) ([]Review, error) {
	p, err := s.open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer p.Unlock()
	reviews := []Review{}
	for _, number := range slices.Sorted(maps.Keys(p.reviews)) {
		if r := p.reviews[number]; p.hasRepository(r) && (all || r.State.Active()) {
			reviews = append(reviews, r)
		}
	}
	return reviews, nil
}

// Moved tells the reviews of a repository that branches have moved. It voids
// their verdicts, and closes those whose branch is gone.
func (s *Service) Moved(ctx context.Context, push forge.Push) error {
	p, err := s.open(ctx, push.Repo.Project)
	if err != nil {
		return err
	}
	defer p.Unlock()
	return p.moved(ctx, push)
}

func (p *projectReviews) moved(ctx context.Context, push forge.Push) error {
	var failures error
	for _, r := range p.reviews {
		if r.Repository != push.Repo.Alias || !r.State.Active() {
			continue
		}
		i := slices.IndexFunc(push.Updates, func(u forge.Update) bool { return u.Ref == forge.Heads+r.Branch })
		var err error
		switch {
		case i < 0:
		case push.Updates[i].New == "":
			err = p.close(ctx, &r, push.Actor, Comment{Body: "The branch was deleted."})
		default:
			err = p.updateHead(&r, push.Updates[i].New)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// Forget deletes the reviews of a repository that was deleted.
func (s *Service) Forget(ctx context.Context, repo forge.Repo) error {
	p, err := s.open(ctx, repo.Project)
	if err != nil {
		return err
	}
	defer p.Unlock()
	var failures error
	for number, r := range p.reviews {
		if r.Repository == repo.Alias {
			// An empty record stays, so that its number is not used again.
			err := p.save(&Review{ID: ID{repo.Project, number}, State: Closed})
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
