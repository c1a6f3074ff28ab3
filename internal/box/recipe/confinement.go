package recipe

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/yamlfile"
)

// AnyEngine is nested: true, which takes the engine that the image has, if any.
const AnyEngine = "true"

// A Secret says where a credential comes from, in exactly one way, and who may be sent it.
type Secret struct {
	FromEnv     string   `json:"from_env,omitempty"`
	FromFile    string   `json:"from_file,omitempty"`
	FromCommand []string `json:"from_command,omitempty"`
	Hosts       []string `json:"hosts"`
	Position    Position `json:"-"`
	Base        string   `json:"-"` // see Source.Base
}

// maxPorts keeps the listeners of a box within one message between our processes.
const maxPorts = 64

func readNested(n *yamlfile.Node, what string) (string, error) {
	if engine := driver.NestedEngine(n.Value); engine == driver.Docker || engine == driver.Podman {
		return n.Value, nil
	}
	switch on, err := n.Bool(what); {
	case err != nil:
		return "", n.Errorf("%s must be true, false, docker or podman", what)
	case on:
		return AnyEngine, nil
	}
	return "", nil
}

func readSecrets(n *yamlfile.Node, what string) (map[string]Secret, error) {
	entries, err := n.Map(what)
	secrets := map[string]Secret{}
	for _, entry := range entries {
		name := entry.Key.Value
		if !isVariableName(name) {
			return nil, entry.Key.Errorf("%q cannot name a secret, which is a variable in the box: use letters, digits and _", name)
		}
		if secrets[name], err = readSecret(entry.Value, "the secret "+name); err != nil {
			return nil, err
		}
	}
	return secrets, err
}

func isVariableName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return !isNameRune(r) })
}

// readSecret quotes no source in its errors: someone may have pasted the value there.
func readSecret(n *yamlfile.Node, what string) (Secret, error) {
	s := Secret{Position: positionOf(n)}
	if n.Kind != yamlfile.Map {
		return s, n.Errorf("%s must say where its value is and who gets it, as in {from_env: VARIABLE, hosts: [api.example.com]}", what)
	}
	err := n.Fields(what,
		yamlfile.Into("from_env", &s.FromEnv, (*yamlfile.Node).Text),
		yamlfile.Into("from_file", &s.FromFile, readLiteral),
		yamlfile.Into("from_command", &s.FromCommand, readCommand),
		yamlfile.Into("hosts", &s.Hosts, readPatterns))
	hosts, _ := policy.ParsePatterns(s.Hosts)
	switch {
	case err != nil:
	case min(len(s.FromEnv), 1)+min(len(s.FromFile), 1)+min(len(s.FromCommand), 1) != 1:
		err = n.Errorf("%s needs exactly one of from_env, from_file and from_command", what)
	case s.FromEnv != "" && !isVariableName(s.FromEnv):
		err = n.Errorf("from_env of %s must be a variable's name, without a $", what)
	case len(hosts) == 0 || slices.ContainsFunc(hosts, func(host policy.Pattern) bool { return !host.IsName() }):
		err = n.Errorf("%s needs the names of the hosts that may be sent it, as in hosts: [api.example.com]", what)
	}
	return s, err
}

func readForwards(n *yamlfile.Node, what string) ([]string, error) {
	var seen []policy.Port
	return readEach(n, what, func(text string) (string, error) {
		port, err := policy.ParseForward(text)
		switch {
		case err != nil:
		case slices.ContainsFunc(seen, func(other policy.Port) bool { return other == port || port.Host != 0 && other.Host == port.Host }):
			err = fmt.Errorf("%s repeats a port", text)
		case len(seen) == maxPorts:
			err = fmt.Errorf("at most %d are allowed", maxPorts)
		}
		seen = append(seen, port)
		return port.String(), err
	})
}

func readHostPorts(n *yamlfile.Node, what string) ([]uint16, error) {
	ports, err := readEach(n, what, policy.ParsePort)
	slices.Sort(ports)
	if ports = slices.Compact(ports); len(ports) > maxPorts {
		return nil, n.Errorf("%s: at most %d are allowed", what, maxPorts)
	}
	return ports, err
}

func readResources(n *yamlfile.Node, what string) (limits cgroup.Limits, err error) {
	err = n.Fields(what,
		yamlfile.Into("cpus", &limits.CPUs, parsedWith(cgroup.ParseCPUs)),
		yamlfile.Into("memory", &limits.Memory, parsedWith(cgroup.ParseMemory)),
		yamlfile.Into("pids", &limits.Pids, parsedWith(cgroup.ParsePids)))
	return limits, err
}

func parsedWith[T any](parse func(string) (T, error)) func(*yamlfile.Node, string) (T, error) {
	return func(n *yamlfile.Node, _ string) (T, error) {
		value, err := parse(n.Value)
		return value, positionOf(n).Wrap(err)
	}
}

// checkConfinement is the part of checkRecipe that a workspace needs too.
func checkConfinement(r Recipe, n *yamlfile.Node, what string) error {
	if r.Image == nil && (len(r.Secrets)+len(r.Ports)+len(r.HostPorts) > 0 || r.Publish || r.Nested != "" || !r.Resources.IsZero()) {
		return n.Errorf("%s has no image, so no box for secrets, ports, host_ports, publish, nested or resources", what)
	}
	for _, text := range r.Ports {
		if port, _ := policy.ParseForward(text); slices.Contains(r.HostPorts, port.Box) {
			return n.Errorf("%s has port %d of the box in both ports and host_ports", what, port.Box)
		}
	}
	rules, err := r.Egress.Rules()
	for _, name := range slices.Sorted(maps.Keys(r.Secrets)) {
		s := r.Secrets[name]
		if _, set := r.Env[name]; set {
			return s.Position.Wrap(fmt.Errorf("%s is both a secret and in env: remove it from env", name))
		}
		hosts, _ := policy.ParsePatterns(s.Hosts)
		for _, host := range hosts {
			if !rules.PermitsAny(host) {
				return s.Position.Wrap(fmt.Errorf("the secret %s is for %s, which egress keeps the box from: allow it there", name, host))
			}
		}
	}
	return err
}

// BoxSide returns the box's port of an item of ports.
func BoxSide(port string) string { return port[strings.Index(port, ":")+1:] }
