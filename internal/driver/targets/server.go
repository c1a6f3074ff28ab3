package targets

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"unicode"

	"paddock/internal/driver/remote"
	"paddock/internal/driver/remote/kube"
	"paddock/internal/driver/remote/ssh"
)

const (
	viaSSH        = "ssh"
	viaKubernetes = "kubernetes"
)

// A Server is another machine, or a cluster, on which boxes can run.
type Server struct {
	Name string `json:"name,omitempty"`
	Via  string `json:"via,omitempty"`
	Host string `json:"host,omitempty"`
	kube.Config
}

// A Setting is a field of a Server, described as a flag of dabs servers add.
type Setting struct {
	Value                *string
	Flag, Default, Usage string
}

// Settings lists what can be said of a server besides its name and host.
func (s *Server) Settings() []Setting {
	return []Setting{
		{&s.Via, "via", viaSSH, "ssh or kubernetes"},
		{&s.Context, "context", "", "kubectl's `context`, if not the current one"},
		{&s.Namespace, "namespace", "", "the Pods' `namespace`, if not the context's"},
		{&s.Registry, "registry", "", "the `HOST/PATH` to which images made here are pushed"},
		{&s.RuntimeClass, "runtime-class", "", "the Pods' runtime `class`"},
	}
}

// Destination says where the server is.
func (s Server) Destination() string {
	if s.Via == viaSSH {
		return s.Host
	}
	return strings.TrimSuffix(cmp.Or(s.Context, "(current context)")+"/"+s.Namespace, "/")
}

func (s Server) transport(note func(message string)) remote.Transport {
	if s.Via == viaKubernetes {
		return &kube.Transport{Server: s.Name, Config: s.Config, Note: note}
	}
	return ssh.Transport{Host: s.Host}
}

// pinned fills in what depends on the user's settings of the moment, so that a
// box is still found after those have changed.
func (s Server) pinned() (Server, error) {
	var err error
	if s.Via == viaKubernetes {
		s.Config, err = kube.Pin(s.Name, s.Config)
	}
	return s, err
}

// Checked fills in the defaults, and refuses settings that cannot work.
func (s Server) Checked() (Server, error) {
	s.Via = cmp.Or(s.Via, viaSSH)
	if s.Via == viaSSH {
		s.Host = cmp.Or(s.Host, s.Name)
	}
	switch {
	case s.Name == "":
		return s, errors.New("a server's name cannot be blank")
	case slices.Contains(builtInNames(), s.Name):
		return s, fmt.Errorf("%q is a built-in target: choose another name", s.Name)
	case s.Via != viaSSH && s.Via != viaKubernetes:
		return s, fmt.Errorf("via must be %s or %s, not %q", viaSSH, viaKubernetes, s.Via)
	case s.Via == viaSSH && s.Context+s.Namespace+s.Registry+s.RuntimeClass != "":
		return s, errors.New("a context, namespace, registry or runtime class needs --via kubernetes")
	case s.Via == viaKubernetes && s.Host != "":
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

// hasBarePort recognises HOST:PORT, which ssh would try to resolve as one name.
func hasBarePort(host string) bool {
	_, port, err := net.SplitHostPort(host)
	return err == nil && port != "" && strings.Trim(port, "0123456789") == ""
}
