package ci

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

const MaxSecret = 64 << 10

// A Secret is a value for the runs of a project's protected branches.
type Secret struct {
	Project string `json:"project"`
	Name    string `json:"name"`
	Value   []byte `json:"value,omitempty"`
}

type secretsRecord struct {
	Version state.Version     `json:"schemaVersion"`
	Values  map[string]string `json:"secrets"`
}

func (s *Service) secretsPath(name string) string {
	return filepath.Join(s.projects.DataDir(name), "ci-secrets.json")
}

func (s *Service) secrets(name string) (map[string]string, error) {
	if _, err := s.projects.Get(name); err != nil {
		return nil, err
	}
	record, err := state.ReadJSON[secretsRecord](s.secretsPath(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && record.Values == nil {
		return map[string]string{}, nil
	}
	return record.Values, err
}

// SecretNames lists a project's secrets. Nothing gives their values back.
func (s *Service) SecretNames(name string) ([]string, error) {
	values, err := s.secrets(name)
	return slices.Sorted(maps.Keys(values)), err
}

// SetSecret adds or replaces a secret. Names are kept in upper case.
func (s *Service) SetSecret(secret Secret) error {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	return s.changeSecrets(secret, "set", func(values map[string]string, name string) error {
		switch {
		case name == "" || !strings.Contains(letters, name[:1]) || strings.Trim(name, letters+"0123456789") != "":
			return refusal.New("invalid secret name %q: use letters, digits and _, not starting with a digit", secret.Name)
		case len(secret.Value) == 0 || len(secret.Value) > MaxSecret:
			return refusal.New("a secret has from 1 byte to %d KiB", MaxSecret>>10)
		case !utf8.Valid(secret.Value) || slices.Contains(secret.Value, 0):
			return refusal.New("a secret is text: encode this one with base64")
		}
		values[name] = string(secret.Value)
		return nil
	})
}

func (s *Service) RemoveSecret(secret Secret) error {
	return s.changeSecrets(secret, "removed", func(values map[string]string, name string) error {
		if _, ok := values[name]; !ok {
			return refusal.NotFound("project %s has no secret %q: see `dim ci secret list %[1]s`", secret.Project, secret.Name)
		}
		delete(values, name)
		return nil
	})
}

func (s *Service) changeSecrets(secret Secret, verb string, edit func(values map[string]string, name string) error) error {
	s.admin.Lock()
	defer s.admin.Unlock()
	values, err := s.secrets(secret.Project)
	name := strings.ToUpper(secret.Name)
	if err == nil {
		err = edit(values, name)
	}
	if err != nil {
		return err
	}
	if err := state.WriteJSON(s.secretsPath(secret.Project), secretsRecord{Values: values}); err != nil {
		return err
	}
	return s.projects.Log(secret.Project, project.Event{Kind: "ci", Detail: "secret " + name + " " + verb})
}
