package ingress

import (
	"errors"
	"log"
	"path/filepath"

	"paddock/internal/sys/state"
)

// localName is the ingress that needs no set-up.
const localName = "local"

func localSpec() Spec {
	return Spec{driverHTTP, "This machine only", "http", `{"domain":"localhost","listenHost":"127.0.0.1","listenPort":"auto"}`}
}

// A localRecord exists only while the URLs on "local" are the built-in ingress's.
type localRecord struct {
	Version state.Version `json:"schemaVersion"`
	Port    int           `json:"port"`
}

func (s *Service) localPath() string { return filepath.Join(s.dir, "local.json") }

// openLocal keeps the port of earlier runs, unless something else has taken it.
func (s *Service) openLocal() error {
	if s.frontends[localName] != nil {
		return nil
	}
	saved, err := state.ReadJSON[localRecord](s.localPath())
	if err != nil {
		// These were a configured ingress's, which may have asked for secret links.
		for _, b := range s.bindingsOn(localName) {
			log.Printf("external URLs: revoking %s of workspace %s, since its ingress is no longer configured", b.Subdomain, b.Workspace)
			if err := s.dropOne(b); err != nil {
				return err
			}
		}
	}
	p, _ := parseSpec(localName, localSpec(), nil)
	p.builtin = true
	if isPort(saved.Port) {
		p.ListenPort = listenPort(saved.Port)
	}
	listener, err := p.listen()
	if err != nil {
		p.ListenPort = autoPort
		if listener, err = p.listen(); err != nil {
			return err
		}
	}
	if int(p.ListenPort) != saved.Port {
		if err := state.WriteJSON(s.localPath(), localRecord{state.CurrentVersion, int(p.ListenPort)}); err != nil {
			return errors.Join(err, listener.Close())
		}
	}
	s.frontends[localName] = s.serve(p, listener)
	return nil
}
