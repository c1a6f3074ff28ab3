package ingress

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/dim/project"
	"paddock/internal/sys/state"
)

// A binding is a URL as it is stored. Its scheme, domain and port are its
// ingress's, whatever they are now.
type binding struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Request
	// Secret is asked of visitors only while the ingress has "access":"link".
	Secret    string    `json:"secret"`
	CreatedAt time.Time `json:"createdAt"`
}

// bindingsRecord is the file of one workspace.
type bindingsRecord struct {
	Version state.Version `json:"schemaVersion"`
	URLs    []binding     `json:"urls"`
}

type routeKey struct{ ingress, label string }

func (b binding) key() routeKey { return routeKey{b.Ingress, b.Subdomain} }

func (s *Service) route(ingress, label string) *route {
	value, _ := s.routes.Load(routeKey{ingress, label})
	found, _ := value.(*route)
	return found
}

func (s *Service) bindingsDir() string { return filepath.Join(s.dir, "urls") }

func (s *Service) bindingsPath(workspace string) string {
	return filepath.Join(s.bindingsDir(), workspace+".json")
}

func (s *Service) loadBindings() {
	files, _ := os.ReadDir(s.bindingsDir())
	for _, file := range files {
		workspace, ours := strings.CutSuffix(file.Name(), ".json")
		if !ours {
			continue
		}
		// A discard was cut short between the workspace grant and the URLs.
		if _, err := s.projects.WorkspaceGrant(workspace); project.IsMissing(err) {
			if err := s.store(workspace, nil); err != nil {
				log.Print(err)
			}
			continue
		}
		record, err := state.ReadJSON[bindingsRecord](s.bindingsPath(workspace))
		if err != nil {
			s.damaged[workspace] = fmt.Errorf("%w; `dim external-url revoke --all` deletes it", err)
			continue
		}
		s.bindings[workspace] = record.URLs
		for _, b := range record.URLs {
			s.routes.Store(b.key(), s.newRoute(b))
		}
	}
}

// store replaces a workspace's bindings, on disk first.
func (s *Service) store(workspace string, list []binding) error {
	if len(list) > 0 {
		if err := state.WriteJSON(s.bindingsPath(workspace), bindingsRecord{state.CurrentVersion, list}); err != nil {
			return err
		}
		s.bindings[workspace] = list
		return nil
	}
	if err := state.Remove(s.bindingsPath(workspace)); err != nil {
		return err
	}
	delete(s.bindings, workspace)
	delete(s.damaged, workspace)
	return nil
}

// drop revokes the chosen URLs of a workspace.
func (s *Service) drop(workspace string, chosen func(binding) bool) error {
	before := s.bindings[workspace]
	if err := s.store(workspace, slices.DeleteFunc(slices.Clone(before), chosen)); err != nil {
		return err
	}
	for _, b := range before {
		if route := s.route(b.Ingress, b.Subdomain); route != nil && chosen(b) {
			s.routes.Delete(b.key())
			route.end()
		}
	}
	return nil
}

func (s *Service) dropOne(b binding) error {
	return s.drop(b.Workspace, func(other binding) bool { return other.ID == b.ID })
}

func (s *Service) matching(chosen func(binding) bool) (found []binding) {
	for _, workspace := range slices.Sorted(maps.Keys(s.bindings)) {
		for _, b := range s.bindings[workspace] {
			if chosen(b) {
				found = append(found, b)
			}
		}
	}
	return found
}

func (s *Service) bindingsOn(ingress string) []binding {
	return s.matching(func(b binding) bool { return b.Ingress == ingress })
}
