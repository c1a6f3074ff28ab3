// Package servers keeps the user's list of other machines and clusters, in config.json.
package servers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"paddock/internal/sys/state"
)

// The ways to a server.
const (
	SSH        = "ssh"
	Kubernetes = "kubernetes"
)

// A Server is somewhere else that boxes can run.
type Server struct {
	Name string `json:"name,omitempty"`
	Via  string `json:"via,omitempty"`
	Host string `json:"host,omitempty"`

	Context      string `json:"context,omitempty"`
	Namespace    string `json:"namespace,omitempty"`
	Registry     string `json:"registry,omitempty"`
	RuntimeClass string `json:"runtimeClass,omitempty"`
	// Cluster is the address that Context had when a box was booted.
	Cluster string `json:"cluster,omitempty"`
}

// Destination says where the server is.
func (s Server) Destination() string {
	if s.Via == SSH {
		return s.Host
	}
	return strings.TrimSuffix(cmp.Or(s.Context, "(current context)")+"/"+s.Namespace, "/")
}

func builtIn() []string {
	return []string{"local", "native", "docker", "podman", "gvisor", "sysbox", "apple", "runc", "rootless-podman"}
}

// IsBuiltIn reports whether a target is one that no server may be named after.
func IsBuiltIn(target string) bool { return slices.Contains(builtIn(), target) }

// Checked fills in the defaults, and refuses a server that cannot be.
func (s Server) Checked() (Server, error) {
	if s.Via = cmp.Or(s.Via, SSH); s.Via == SSH {
		s.Host = cmp.Or(s.Host, s.Name)
	}
	switch {
	case s.Name == "":
		return s, errors.New("a server's name cannot be blank")
	case IsBuiltIn(s.Name):
		return s, fmt.Errorf("%q is a built-in target: choose another name", s.Name)
	case s.Via != SSH && s.Via != Kubernetes:
		return s, fmt.Errorf("via must be %s or %s, not %q", SSH, Kubernetes, s.Via)
	case s.Via == SSH && s.Context+s.Namespace+s.Registry+s.RuntimeClass != "":
		return s, errors.New("a context, namespace, registry or runtime class needs --via kubernetes")
	case s.Via == Kubernetes && s.Host != "":
		return s, errors.New("a cluster has no host: name its context with --context")
	case hasBarePort(s.Host):
		return s, fmt.Errorf("ssh takes a port only in a URL: write the host as ssh://%s", s.Host)
	case strings.Contains(s.Registry, "://"):
		return s, fmt.Errorf("write the registry %q as HOST[/PATH], without a scheme", s.Registry)
	}
	for _, word := range []string{s.Name, s.Host, s.Namespace, s.Registry, s.RuntimeClass} {
		if strings.HasPrefix(word, "-") || strings.ContainsFunc(word, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }) {
			return s, fmt.Errorf("%q must be one word that does not start with a dash", word)
		}
	}
	return s, nil
}

// hasBarePort spots HOST:PORT, which ssh would try to resolve as one name.
func hasBarePort(host string) bool {
	_, port, err := net.SplitHostPort(host)
	return err == nil && port != "" && strings.Trim(port, "0123456789") == ""
}

// A List is the config.json in a folder. What else is in the file stays as it is.
type List struct{ Dir string }

func (l List) path() string { return filepath.Join(l.Dir, "config.json") }

type object map[string]json.RawMessage

func (l List) read() (config, entries object, err error) {
	data, err := os.ReadFile(l.path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	data, _, err = transform.Bytes(textunicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err == nil && len(bytes.TrimSpace(data)) > 0 {
		err = json.Unmarshal(data, &config)
	}
	if err == nil && config["servers"] != nil {
		err = json.Unmarshal(config["servers"], &entries)
	}
	var syntax *json.SyntaxError
	if errors.As(err, &syntax) {
		return nil, nil, fmt.Errorf("%s:%d: %w", l.path(), 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if err != nil {
		return nil, nil, fmt.Errorf(`%s must look like {"servers": {"lab": {"host": "lab.example.com"}}}: %w`, l.path(), err)
	}
	return config, entries, nil
}

func (l List) decode(name string, entry json.RawMessage) (s Server, err error) {
	if err = json.Unmarshal(entry, &s); err == nil {
		s.Name = name
		s, err = s.Checked()
	}
	if err != nil {
		err = fmt.Errorf("%s: the server %q: %w", l.path(), name, err)
	}
	return s, err
}

// All lists the servers by name, and the faults of entries that are none.
func (l List) All() (all []Server, faults []error, err error) {
	_, entries, err := l.read()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if s, fault := l.decode(name, entries[name]); fault != nil {
			faults = append(faults, fault)
		} else {
			all = append(all, s)
		}
	}
	return all, faults, err
}

// Targets lists all that a recipe's target can name.
func (l List) Targets() []string {
	_, entries, _ := l.read()
	return append(builtIn(), slices.Sorted(maps.Keys(entries))...)
}

// Find returns a server, if the list has that name.
func (l List) Find(name string) (s Server, found bool, err error) {
	_, entries, err := l.read()
	if entries[name] == nil {
		return s, false, err
	}
	s, err = l.decode(name, entries[name])
	return s, true, err
}

// Add records a checked server, in place of any of that name.
func (l List) Add(s Server) error {
	name := s.Name
	s.Name = ""
	return l.change(func(entries object) (err error) {
		entries[name], err = json.Marshal(s)
		return err
	})
}

// Remove forgets a server.
func (l List) Remove(name string) error {
	return l.change(func(entries object) error {
		if entries[name] == nil && IsBuiltIn(name) {
			return fmt.Errorf("%q is a built-in target, and cannot be removed", name)
		} else if entries[name] == nil {
			return fmt.Errorf("no server is named %q: see dabs servers ls", name)
		}
		delete(entries, name)
		return nil
	})
}

func (l List) change(edit func(entries object) error) error {
	lock, err := state.LockFile(l.path() + ".lock")
	if err != nil {
		return err
	}
	defer lock.Unlock()
	oldConfig, oldEntries, err := l.read()
	if err != nil {
		return err
	}
	config, entries := object{"version": json.RawMessage("1")}, object{}
	maps.Copy(config, oldConfig)
	maps.Copy(entries, oldEntries)
	if err := edit(entries); err != nil {
		return err
	}
	if config["servers"], err = json.Marshal(entries); err != nil {
		return err
	}
	text, err := json.MarshalIndent(config, "", "  ")
	if err != nil {
		return err
	}
	// The file may be a link into the user's dotfiles.
	path, err := state.RealPath(l.path())
	if err != nil {
		return err
	}
	return state.WriteFile(path, append(text, '\n'))
}
