// Package compose reads the part of Compose files that a dev container needs:
// which services there are, and how each is run. It starts nothing.
package compose

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"paddock/internal/sys/state"
	"paddock/internal/sys/yamlfile"
)

// MaxServices is the most services that the files may have.
const MaxServices = 100

// A Project is some Compose files, each laid over those before it.
type Project struct {
	Services map[string]*Service
	// Files are all the YAML files that were read.
	Files []string
	// EnvFiles are the files of variables that were read.
	EnvFiles []string
	// HostVariables are the host's variables whose values were used, sorted.
	HostVariables []string
}

// A Host is how the files reach this machine.
type Host struct {
	// Locate is asked before any file is read, and returns the path to open.
	Locate func(path string) (string, error)
	Env    func(name string) (string, bool)
}

// A reader reads one Project.
type reader struct {
	host    Host
	project *Project
	dotEnv  map[string]string
	// expanded has the values whose variables are filled in, since aliases share them.
	expanded map[*yamlfile.Node]bool
}

// Read reads files, whose paths are absolute. Paths in them start from the first one's folder.
func Read(files []string, host Host) (*Project, error) {
	r := &reader{host: host, project: &Project{Services: map[string]*Service{}}, expanded: map[*yamlfile.Node]bool{}}
	dir := filepath.Dir(files[0])
	var err error
	if r.dotEnv, err = r.readEnvFile(filepath.Join(dir, ".env"), false); err != nil {
		return nil, err
	}
	for _, file := range files {
		services, err := r.servicesIn(file)
		if err != nil {
			return nil, err
		}
		for _, entry := range services {
			if err := r.addService(entry, services, dir); err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(r.project.HostVariables)
	return r.project, nil
}

// servicesIn returns the services of one file.
func (r *reader) servicesIn(file string) (services []yamlfile.Entry, err error) {
	if file, err = r.host.Locate(file); err != nil {
		return nil, err
	}
	root, err := yamlfile.Read(file, yamlfile.AllowAliases)
	if err != nil {
		return nil, err
	}
	addOnce(&r.project.Files, file)
	entries, err := root.Map("a Compose file")
	for _, entry := range entries {
		switch entry.Key.Value {
		case "services":
			services, err = entry.Value.Map("services")
		case "include":
			return nil, entry.Key.Errorf("include is not supported: list those files in dockerComposeFile")
		}
	}
	return services, err
}

func (r *reader) addService(entry yamlfile.Entry, siblings []yamlfile.Entry, dir string) error {
	name := entry.Key.Value
	if err := checkName(entry.Key, name); err != nil {
		return err
	}
	if r.project.Services[name] == nil {
		r.project.Services[name] = &Service{Name: name, Env: map[string]string{}, DependsOn: map[string]Condition{}}
	}
	if len(r.project.Services) > MaxServices {
		return entry.Key.Errorf("there are more than the limit of %d services", MaxServices)
	}
	return r.lay(r.project.Services[name], entry.Value, siblings, dir, 0)
}

// lay lays a written service over s, after any service that it extends.
func (r *reader) lay(s *Service, written *yamlfile.Node, siblings []yamlfile.Entry, dir string, depth int) error {
	if err := r.expandAll(written); err != nil {
		return err
	}
	entries, err := written.Map("the service " + s.Name)
	if err != nil {
		return err
	}
	if extends := valueOf(entries, "extends"); extends != nil {
		if err := r.layExtended(s, extends, siblings, dir, depth); err != nil {
			return err
		}
	}
	// Variables that are written out win over those of files, in whichever order the keys come.
	if files := valueOf(entries, "env_file"); files != nil {
		if err := r.layEnvFiles(s, files, dir); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := r.layKey(s, entry.Key.Value, entry.Value, dir); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) layExtended(s *Service, extends *yamlfile.Node, siblings []yamlfile.Entry, dir string, depth int) (err error) {
	const deepest = 10
	if depth == deepest {
		return extends.Errorf("extends goes round in a circle, or more than %d deep", deepest)
	}
	name := extends.Value + textOf(extends.Entries, "service")
	if file := textOf(extends.Entries, "file"); file != "" {
		file = state.PathFrom(dir, file)
		dir = filepath.Dir(file)
		if siblings, err = r.servicesIn(file); err != nil {
			return err
		}
	}
	base := valueOf(siblings, name)
	if base == nil {
		return extends.Errorf("there is no service %q to extend", name)
	}
	return r.lay(s, base, siblings, dir, depth+1)
}

// Started returns the services that run with main, main among them, each after those that it needs.
// With none chosen, those are all that have no profile.
func (p *Project) Started(main string, chosen []string) ([]*Service, error) {
	all := slices.Sorted(maps.Keys(p.Services))
	if len(chosen) == 0 {
		chosen = slices.DeleteFunc(slices.Clone(all), func(name string) bool { return p.Services[name].hasProfile })
	}
	var order []*Service
	var visit func(name string, way []string) error
	visit = func(name string, way []string) error {
		s := p.Services[name]
		switch {
		case s == nil:
			return fmt.Errorf("the Compose files have no service %q (they have: %s)", name, strings.Join(all, ", "))
		case slices.Contains(way, name):
			return fmt.Errorf("services depend on each other in a circle: %s", strings.Join(append(way, name), ", "))
		case slices.Contains(order, s):
			return nil
		case s.Image == "" && s.Build == nil:
			return fmt.Errorf("the service %s has neither image nor build", name)
		}
		for _, needed := range s.needs() {
			if err := visit(needed, append(way, name)); err != nil {
				return err
			}
		}
		order = append(order, s)
		return nil
	}
	for _, name := range append([]string{main}, chosen...) {
		if err := visit(name, nil); err != nil {
			return nil, err
		}
	}
	return order, nil
}

// checkName keeps a name fit for a hosts file and for a command line.
func checkName(at *yamlfile.Node, name string) error {
	if fits, _ := regexp.MatchString(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,252}$`, name); !fits {
		return at.Errorf("%q cannot name a service: use letters, digits and . _ -", name)
	}
	return nil
}

// valueOf returns the value of a key, or nil.
func valueOf(entries []yamlfile.Entry, key string) *yamlfile.Node {
	for _, entry := range entries {
		if entry.Key.Value == key {
			return entry.Value
		}
	}
	return nil
}

// textOf returns the text of a key, which is empty if that is missing.
func textOf(entries []yamlfile.Entry, key string) string {
	if value := valueOf(entries, key); value != nil {
		return value.Value
	}
	return ""
}

func addOnce(list *[]string, items ...string) {
	for _, item := range items {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
}
