package ingress

import (
	"cmp"
	"context"
	"log"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"paddock/internal/dim/project"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A Service runs the ingresses of one controller.
type Service struct {
	ctx             context.Context
	dir, configPath string
	projects        *project.Store
	workspaces      Workspaces

	// changing is held for a whole change of the configuration, which may wait
	// minutes for a certificate. URLs come and go meanwhile.
	changing sync.Mutex
	// dnsUpdates counts the frontends that are setting their DNS record. Whoever
	// changes a record waits for them, or they might put the old one back.
	dnsUpdates sync.WaitGroup
	// requests holds a mutex for each prefix, so that no two get the same number.
	requests sync.Map
	// routes holds a *route for each routeKey. Visitors read it without a lock.
	routes sync.Map

	mu         sync.Mutex
	configured map[string]Spec // nil until the file has been read
	unreadable error
	frontends  map[string]*frontend
	failures   map[string]error     // why an ingress does not listen as configured
	bindings   map[string][]binding // by workspace
	damaged    map[string]error     // by workspace
}

// Start serves the stored ingresses and URLs until Close. What is wrong with
// one of them is reported by the commands, and stops nothing else.
func Start(ctx context.Context, root string, projects *project.Store, workspaces Workspaces) *Service {
	s := &Service{
		ctx: ctx, dir: filepath.Join(root, "plugins", "external-urls"), projects: projects, workspaces: workspaces,
		frontends: map[string]*frontend{}, failures: map[string]error{}, bindings: map[string][]binding{}, damaged: map[string]error{},
	}
	s.configPath, s.unreadable = ConfigPath()
	s.loadBindings()
	if _, err := s.reload(); err != nil {
		log.Printf("external URLs: %v", err)
	}
	return s
}

// Close ends every ingress and its connections.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.frontends {
		s.closeFrontend(name)
	}
}

func (s *Service) certificatesDir() string { return filepath.Join(s.dir, "certificates") }

func (s *Service) closeFrontend(name string) {
	if f := s.frontends[name]; f != nil {
		f.close()
		delete(s.frontends, name)
	}
	delete(s.failures, name)
}

// refresh is reload for callers that must not wait for a change to end.
func (s *Service) refresh() {
	if s.changing.TryLock() {
		defer s.changing.Unlock()
		_, _ = s.reload()
	}
}

// reload makes the frontends follow the file, which the user may have edited, and
// tries again to open those that failed. The caller holds changing.
func (s *Service) reload() (c config, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if filepath.IsAbs(s.configPath) {
		c, s.unreadable = readConfig(s.configPath)
	}
	if s.unreadable != nil {
		return c, s.unreadable
	}
	clear(s.failures)
	for name, f := range s.frontends {
		// A configured ingress closes when it leaves the file, and the built-in one when its name enters it.
		if _, inFile := c.Ingresses[name]; inFile == f.builtin {
			s.closeFrontend(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Ingresses)) {
		p, err := parseSpec(name, c.Ingresses[name], c.DNSProviders)
		if f := s.frontends[name]; err == nil && (f == nil || f.Spec != p.Spec || f.dns != p.dns) {
			if err = s.checkConflicts(&p); err == nil {
				err = s.replace(c, p, nil)
			}
		}
		s.failures[name] = err
	}
	s.configured = maps.Clone(c.Ingresses)
	if _, taken := c.Ingresses[localName]; taken {
		if !filetree.Exists(s.localPath()) {
			return c, nil
		}
		// The built-in ingress's URLs now belong to the configured one for good.
		return c, state.Remove(s.localPath())
	}
	if len(s.bindingsOn(localName)) > 0 {
		s.failures[localName] = s.openLocal()
	}
	if len(s.bindingsOn(localName)) == 0 && len(c.Ingresses) > 0 {
		s.closeFrontend(localName)
	}
	return c, nil
}

// checkConflicts refuses an ingress that is at odds with the others, or with its URLs.
func (s *Service) checkConflicts(p *parsedSpec) error {
	for name, other := range s.frontends {
		if name != p.name && !other.builtin {
			if err := p.agreesWith(&other.parsedSpec); err != nil {
				return err
			}
		}
	}
	for _, b := range s.bindingsOn(p.name) {
		if p.reserves(b.Subdomain) {
			return refusal.New("ingress %s: workspace %s has the subdomain %s: revoke that URL first", p.name, b.Workspace, b.Subdomain)
		}
	}
	return nil
}

// An Offer is what a workspace learns of an ingress.
type Offer struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Scheme      string `json:"scheme"`
}

// offered is the configured ingresses, and the built-in one while there are
// none or it still has URLs.
func (s *Service) offered() map[string]Spec {
	specs := map[string]Spec{}
	if s.configured != nil && (len(s.configured) == 0 || len(s.bindingsOn(localName)) > 0) {
		specs[localName] = localSpec()
	}
	maps.Copy(specs, s.configured)
	return specs
}

// Offers lists the ingresses that a workspace may ask for a URL.
func (s *Service) Offers() ([]Offer, error) {
	s.refresh()
	s.mu.Lock()
	defer s.mu.Unlock()
	specs, offers := s.offered(), []Offer{}
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		offers = append(offers, Offer{name, specs[name].Description, specs[name].Scheme})
	}
	if s.configured == nil {
		return offers, s.unreadable
	}
	return offers, nil
}

// frontend returns an ingress that listens. Without a name, it is the only one.
func (s *Service) frontend(name string) (*frontend, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.configured == nil {
		return nil, s.unreadable
	}
	names := slices.Sorted(maps.Keys(s.offered()))
	if name == "" && len(names) > 1 {
		return nil, refusal.New("choose an ingress: %s", strings.Join(names, ", "))
	}
	if name = cmp.Or(name, names[0]); !slices.Contains(names, name) {
		return nil, unknownIngress(name, names)
	}
	if _, configured := s.configured[name]; !configured {
		s.failures[name] = s.openLocal()
	}
	if f := s.frontends[name]; f != nil {
		return f, nil
	}
	return nil, s.whyDown(name)
}

func unknownIngress(name string, known []string) error {
	return refusal.NotFound("unknown ingress %q (known: %s)", name, cmp.Or(strings.Join(known, ", "), "none"))
}

func (s *Service) whyDown(name string) error {
	unconfigured := refusal.New("ingress %s is no longer configured", name)
	return cmp.Or(s.failures[name], s.unreadable, unconfigured)
}
