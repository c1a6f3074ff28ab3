package ingress

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"paddock/internal/dim/project"
	"paddock/internal/driver"
	"paddock/internal/sys/refusal"
)

const (
	maxURLs = 256 // of one workspace
	maxPath = 2048
)

// A Request asks for a URL.
type Request struct {
	Ingress   string `json:"ingress"`
	Subdomain string `json:"subdomain,omitempty"`
	// Path is only added to the printed URL: the whole host leads to the target.
	Path   string `json:"path,omitempty"`
	Target Target `json:"target"`
}

// An Entry is a URL as its workspace and the host see it.
type Entry struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Request
	URL       string    `json:"url,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// Error replaces the URL while its ingress does not listen.
	Error string `json:"error,omitempty"`
}

func (r Request) checked() (_ Request, err error) {
	if r.Subdomain = strings.ToLower(r.Subdomain); r.Subdomain != "" && !isLabel(r.Subdomain) {
		return r, refusal.New("invalid subdomain %.80q: use up to %d of a-z, 0-9 and -, with no - at either end", r.Subdomain, maxLabel)
	}
	if r.Path != "" {
		r.Path = "/" + strings.TrimLeft(r.Path, "/")
	}
	if _, err := url.Parse(r.Path); err != nil || len(r.Path) > maxPath {
		return r, refusal.New("invalid path %.80q: give up to %d characters of a URL's path, such as /docs", r.Path, maxPath)
	}
	r.Target, err = r.Target.checked()
	return r, err
}

// Request gives a workspace a URL. Asking again for the same subdomain and
// target gives the same one.
func (s *Service) Request(ctx context.Context, grant project.WorkspaceGrant, r Request) (Entry, error) {
	r, err := r.checked()
	if err != nil {
		return Entry{}, err
	}
	s.refresh()
	f, err := s.frontend(r.Ingress)
	if err != nil {
		return Entry{}, err
	}
	to := upstream{Target: r.Target, workspaces: s.workspaces, workspace: grant.Workspace}
	if _, err := to.locate(ctx); err != nil && !errors.Is(err, driver.ErrGone) {
		return Entry{}, refusal.New("workspace %s: %w", grant.Workspace, err)
	}
	numbering, _ := s.requests.LoadOrStore(prefixOf(grant.Workspace), new(sync.Mutex))
	numbering.(*sync.Mutex).Lock()
	defer numbering.(*sync.Mutex).Unlock()
	r.Ingress = f.name
	if r.Subdomain, err = s.chooseLabel(ctx, f, grant, r.Subdomain); err != nil {
		return Entry{}, err
	}
	return s.bind(grant, r)
}

func (s *Service) chooseLabel(ctx context.Context, f *frontend, grant project.WorkspaceGrant, label string) (string, error) {
	asked := label != ""
	for n := 0; label == ""; n++ {
		s.mu.Lock()
		if next := prefixOf(grant.Workspace) + strconv.Itoa(n); !f.reserves(next) && len(s.routesOf(f.Domain, next)) == 0 {
			label = next
		}
		s.mu.Unlock()
	}
	if f.webhook != nil {
		return f.askWebhook(ctx, grant, label)
	}
	if !asked {
		return label, nil
	}
	all, err := s.projects.WorkspaceGrants()
	if err != nil {
		return "", err
	}
	return label, checkPrefix(grant.Workspace, label, all)
}

// routesOf returns the routes of one host name, on every ingress of its domain.
func (s *Service) routesOf(domain, label string) (routes []*route) {
	for name, f := range s.frontends {
		if route := s.route(name, label); route != nil && f.Domain == domain {
			routes = append(routes, route)
		}
	}
	return routes
}

func (s *Service) bind(grant project.WorkspaceGrant, r Request) (Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The ingress or the workspace grant may have gone while the engine or the policy was being asked.
	f := s.frontends[r.Ingress]
	if f == nil {
		return Entry{}, s.whyDown(r.Ingress)
	}
	if now, err := s.projects.WorkspaceGrant(grant.Workspace); err != nil || now != grant {
		return Entry{}, refusal.Unauthorized("the grant of workspace %s has ended", grant.Workspace)
	}
	if err := s.damaged[grant.Workspace]; err != nil {
		return Entry{}, err
	}
	taken := f.reserves(r.Subdomain) || slices.ContainsFunc(s.routesOf(f.Domain, r.Subdomain), func(other *route) bool {
		return other.Workspace != grant.Workspace || !other.Target.equal(r.Target)
	})
	if taken {
		return Entry{}, refusal.New("%s.%s is bound to another target: choose another subdomain, or revoke that URL", r.Subdomain, f.Domain)
	}
	list := slices.Clone(s.bindings[grant.Workspace])
	if i := slices.IndexFunc(list, func(b binding) bool { return b.Ingress == r.Ingress && b.Subdomain == r.Subdomain }); i >= 0 {
		list[i].Path = r.Path
		return s.entry(list[i]), s.store(grant.Workspace, list)
	}
	if len(list) >= maxURLs {
		return Entry{}, refusal.New("workspace %s has %d URLs, which is the limit: revoke some", grant.Workspace, maxURLs)
	}
	b := binding{uuid.NewString(), grant.Workspace, r, project.NewSecret(), time.Now().UTC()}
	if err := s.store(grant.Workspace, append(list, b)); err != nil {
		return Entry{}, err
	}
	s.routes.Store(b.key(), s.newRoute(b))
	event := project.Event{Kind: "url", Actor: grant.Actor().String(), Detail: fmt.Sprintf("%s to %s", f.origin(r.Subdomain), r.Target)}
	if err := s.projects.Log(grant.Project, event); err != nil {
		log.Print(err)
	}
	return s.entry(b), nil
}

func (s *Service) entry(b binding) Entry {
	e := Entry{ID: b.ID, Workspace: b.Workspace, Request: b.Request, CreatedAt: b.CreatedAt}
	f := s.frontends[b.Ingress]
	if f == nil {
		e.Error = s.whyDown(b.Ingress).Error()
		return e
	}
	link, err := url.Parse(f.origin(b.Subdomain) + "/" + strings.TrimPrefix(b.Path, "/"))
	if err != nil {
		e.Error = err.Error()
		return e
	}
	if f.Access == accessLink {
		link.RawQuery = strings.TrimPrefix(link.RawQuery+"&"+linkKey+"="+b.Secret, "&")
	}
	e.URL = link.String()
	return e
}

// List returns a workspace's URLs, oldest first, or without a name everyone's.
func (s *Service) List(workspace string) ([]Entry, error) {
	s.refresh()
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := []Entry{}
	for _, b := range s.matching(func(b binding) bool { return workspace == "" || b.Workspace == workspace }) {
		entries = append(entries, s.entry(b))
	}
	return entries, s.damaged[workspace]
}

// Revoke ends one of a workspace's URLs, and its open connections.
func (s *Service) Revoke(workspace, id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	named := func(b binding) bool { return b.ID == id }
	if !slices.ContainsFunc(s.bindings[workspace], named) {
		return refusal.NotFound("workspace %s has no URL with the id %.80q: see `dim external-url list`", workspace, id)
	}
	return s.drop(workspace, named)
}

// RevokeAll ends every URL of a workspace.
func (s *Service) RevokeAll(workspace string) error {
	if err := project.CheckName("workspace name", workspace); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.drop(workspace, func(binding) bool { return true })
}
