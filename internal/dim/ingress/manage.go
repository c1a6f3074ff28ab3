package ingress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"paddock/internal/sys/refusal"
)

type Named struct {
	Name string `json:"name"`
	Spec
}

// An Info is an ingress as the host sees it.
type Info struct {
	Named
	Builtin bool   `json:"builtin,omitempty"`
	Listen  string `json:"listen,omitempty"`
	URLs    string `json:"urls,omitempty"` // with * for the subdomain
	Error   string `json:"error,omitempty"`
}

// Notes tell the person what a change did beyond what was asked.
type Notes []string

// Ingresses lists them all, whether they work or not.
func (s *Service) Ingresses() ([]Info, error) {
	s.refresh()
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Info
	specs := s.offered()
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		_, configured := s.configured[name]
		info, failure := Info{Named: Named{name, specs[name]}, Builtin: !configured}, s.failures[name]
		if f := s.frontends[name]; f != nil {
			info.Listen, info.URLs, failure = f.listenAddress(), f.origin("*"), cmp.Or(failure, f.backgroundError())
		}
		if failure != nil {
			info.Error = failure.Error()
		}
		all = append(all, info)
	}
	return all, s.unreadable
}

// change runs one change on the configuration as the file has it now.
func (s *Service) change(do func(config) (Notes, error)) (notes Notes, err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	c, err := s.reload()
	if err != nil {
		return nil, err
	}
	if notes, err = do(c); err == nil {
		_, err = s.reload()
	}
	return notes, err
}

// Add opens an ingress, or replaces the one of that name and keeps its URLs.
// If it fails, the earlier one goes on.
func (s *Service) Add(ctx context.Context, in Named) (Notes, error) {
	return s.change(func(c config) (notes Notes, err error) {
		p, err := parseSpec(in.Name, in.Spec, c.DNSProviders)
		if err != nil {
			return nil, err
		}
		listener, err := s.reserve(&p)
		if err != nil {
			return nil, err
		}
		if p.Driver == DriverCaddy {
			notes, err = s.prepareHTTPS(ctx, &p)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if err = cmp.Or(err, s.ctx.Err()); err != nil {
			if listener != nil {
				_ = listener.Close()
			}
			return nil, err
		}
		if err := s.replace(c, p, listener); err != nil {
			return nil, err
		}
		f := s.frontends[p.name]
		return append(notes, fmt.Sprintf("Ingress %s listens on %s, for %s.", f.name, f.listenAddress(), f.origin("*"))), nil
	})
}

// reserve opens the port before any slow or visible step. It gives no listener
// if the port is that of the ingress being replaced.
func (s *Service) reserve(p *parsedSpec) (net.Listener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkConflicts(p); err != nil {
		return nil, err
	}
	if old := s.frontends[p.name]; old != nil {
		p.recordPort(int(old.ListenPort))
		if p.ListenPort == old.ListenPort {
			return nil, nil
		}
	}
	return p.listen()
}

// prepareHTTPS sets the record last, since only that can disturb visitors.
func (s *Service) prepareHTTPS(ctx context.Context, p *parsedSpec) (notes Notes, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)() // a stopping controller does not wait for the authority
	var replaced *dnsRecord
	if _, _, err = p.dns.find(ctx, p.record.Name); err == nil {
		err = p.obtainCertificate(ctx, s.certificatesDir())
	}
	if err == nil {
		s.dnsUpdates.Wait()
		replaced, err = p.dns.ensure(ctx, p.record)
	}
	if err != nil {
		return nil, fmt.Errorf("ingress %s: %w", p.name, err)
	}
	p.recordSet = true
	if replaced != nil {
		notes = Notes{fmt.Sprintf("The DNS record %s was %s, and is now %s.", p.record.Name, replaced, p.record)}
	}
	return notes, nil
}

// replace saves the spec and serves it, on the listener if there is one.
// If it fails, the earlier frontend serves again.
func (s *Service) replace(c config, p parsedSpec, listener net.Listener) (err error) {
	if old := s.frontends[p.name]; listener == nil && old != nil && old.ListenPort == p.ListenPort {
		s.closeFrontend(p.name)
		defer func() {
			if s.frontends[p.name] == nil {
				back := old.parsedSpec
				back.recordSet = false
				if listener, err := back.listen(); err == nil {
					s.frontends[p.name] = s.serve(back, listener)
				}
			}
		}()
	}
	if listener == nil {
		if listener, err = p.listen(); err != nil {
			return err
		}
	}
	if c.Ingresses[p.name] != p.Spec {
		c.Ingresses[p.name] = p.Spec
		if err := c.write(s.configPath); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	s.closeFrontend(p.name)
	s.frontends[p.name] = s.serve(p, listener)
	return nil
}

// A Removal ends an ingress, and perhaps its DNS record.
type Removal struct {
	Name       string `json:"name"`
	CleanupDNS bool   `json:"cleanupDns"`
}

// Remove closes an ingress and revokes its URLs.
func (s *Service) Remove(ctx context.Context, in Removal) (Notes, error) {
	return s.change(func(c config) (notes Notes, err error) {
		if _, known := c.Ingresses[in.Name]; !known && in.Name == localName {
			return nil, refusal.New("%s is built in: it goes once another ingress is configured and its URLs are revoked", localName)
		} else if !known {
			return nil, unknownIngress(in.Name, slices.Sorted(maps.Keys(c.Ingresses)))
		}
		if in.CleanupDNS {
			s.dnsUpdates.Wait()
			if notes, err = cleanUpDNS(ctx, c, in.Name); err != nil {
				return nil, fmt.Errorf("ingress %s stays: %w", in.Name, err)
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(c.Ingresses, in.Name)
		if err := c.write(s.configPath); err != nil {
			return nil, err
		}
		s.closeFrontend(in.Name)
		for _, b := range s.bindingsOn(in.Name) {
			notes = append(notes, fmt.Sprintf("Revoked %s of workspace %s.", b.Subdomain, b.Workspace))
			dropErr := s.dropOne(b)
			err = errors.Join(err, dropErr)
		}
		return notes, err
	})
}

func cleanUpDNS(ctx context.Context, c config, name string) (Notes, error) {
	p, err := parseSpec(name, c.Ingresses[name], c.DNSProviders)
	if err != nil || p.Driver != DriverCaddy {
		return Notes{fmt.Sprintf("Ingress %s had no DNS record to delete.", name)}, err
	}
	for otherName, spec := range c.Ingresses {
		if other, _ := parseSpec(otherName, spec, c.DNSProviders); otherName != name && other.Domain == p.Domain {
			return Notes{fmt.Sprintf("Kept the DNS record %s: ingress %s uses it too.", p.record.Name, otherName)}, nil
		}
	}
	if err = p.dns.remove(ctx, p.record); errors.Is(err, errRecordChanged) {
		return Notes{fmt.Sprintf("Kept the DNS record %s: %v.", p.record.Name, err)}, nil
	}
	return Notes{fmt.Sprintf("The DNS record %s is gone.", p.record.Name)}, err
}

// Verify checks an ingress as a visitor would find it.
func (s *Service) Verify(ctx context.Context, name string) ([]string, error) {
	s.refresh()
	f, err := s.frontend(name)
	if err != nil {
		return nil, err
	}
	found, err := f.verify(ctx)
	if err != nil {
		return nil, fmt.Errorf("ingress %s: %w", name, err)
	}
	return found, nil
}

type NamedProvider struct {
	Name string `json:"name"`
	Provider
}

// A ProviderInfo is a DNS provider without its credential.
type ProviderInfo struct {
	Name      string   `json:"name"`
	Driver    string   `json:"driver"`
	Ingresses []string `json:"ingresses"`
}

// usersOf returns the ingresses that use a DNS provider, by name.
func (c config) usersOf(provider string) []string {
	names := []string{}
	for name, spec := range c.Ingresses {
		if p, _ := parseSpec(name, spec, c.DNSProviders); p.DNSProvider == provider {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Service) Providers() (all []ProviderInfo, err error) {
	c, err := readConfig(s.configPath)
	for _, name := range slices.Sorted(maps.Keys(c.DNSProviders)) {
		all = append(all, ProviderInfo{name, c.DNSProviders[name].Driver, c.usersOf(name)})
	}
	return all, err
}

// AddProvider stores a credential. One that replaces another must work for the
// ingresses that use it.
func (s *Service) AddProvider(ctx context.Context, in NamedProvider) (Notes, error) {
	return s.change(func(c config) (Notes, error) {
		if err := checkName("DNS provider", in.Name); err != nil {
			return nil, err
		}
		if _, err := in.client(); err != nil {
			return nil, err
		}
		c.DNSProviders[in.Name] = in.Provider
		for _, name := range c.usersOf(in.Name) {
			if p, invalid := parseSpec(name, c.Ingresses[name], c.DNSProviders); invalid == nil {
				if _, _, err := p.dns.find(ctx, p.record.Name); err != nil {
					return nil, fmt.Errorf("the earlier credential stays, since this one fails for ingress %s: %w", name, err)
				}
			}
		}
		return Notes{fmt.Sprintf("Saved the DNS provider %s in %s.", in.Name, s.configPath)}, c.write(s.configPath)
	})
}

// RemoveProvider deletes a credential that no ingress uses.
func (s *Service) RemoveProvider(name string) (Notes, error) {
	return s.change(func(c config) (Notes, error) {
		if _, known := c.DNSProviders[name]; !known {
			return nil, refusal.NotFound("unknown DNS provider %q: see `dim external-url dns-provider list`", name)
		}
		if users := c.usersOf(name); len(users) > 0 {
			return nil, refusal.New("the DNS provider %s is used by ingress %s: remove that first", name, strings.Join(users, ", "))
		}
		delete(c.DNSProviders, name)
		return nil, c.write(s.configPath)
	})
}
