package compose

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"

	"paddock/internal/sys/state"
	"paddock/internal/sys/yamlfile"
)

// A Service has an Image or a Build. With both, the Image is only the name for what is built.
type Service struct {
	Name  string
	Image string
	Build *Build
	// Entrypoint and Command are nil where the image's own apply.
	Entrypoint, Command []string
	Env                 map[string]string
	User, Workdir       string
	Volumes             []Volume
	// Ports are those of the container that the file publishes.
	Ports []string
	// Exposed are those that it only names. It is nil unless expose is written.
	Exposed   []string
	DependsOn map[string]Condition
	// Aliases are its further host names.
	Aliases []string
	// Links are the names that it has for other services, with the service for each.
	Links map[string]string
	// NetworkOf names the service whose network it shares.
	NetworkOf string
	Health    Health

	Privileged          bool
	CapAdd, SecurityOpt []string
	// Unsupported are the settings that reach the host or confine the service, and that nothing here can give.
	Unsupported []string
	// NotApplied are the other keys that nothing here reads.
	NotApplied []string

	hasProfile bool
}

// A Build has an absolute Context. Its Dockerfile may be relative to that.
type Build struct {
	Context, Dockerfile, Target string
	Args                        map[string]string
}

// A Volume is a bind if its Source is absolute or starts with ~. Any other starts empty.
type Volume struct {
	Source, Target string
	ReadOnly       bool
}

// IsBind reports whether the volume shows a path of the host.
func (v Volume) IsBind() bool {
	return strings.HasPrefix(v.Source, "/") || strings.HasPrefix(v.Source, "~")
}

// A Condition is what a service awaits of one that it depends on.
type Condition string

// The conditions of depends_on.
const (
	Started   Condition = "service_started"
	Healthy   Condition = "service_healthy"
	Completed Condition = "service_completed_successfully"
)

// Health is how to tell that a service is ready. Test is as in an image's configuration.
type Health struct {
	Test                  []string
	Interval, StartPeriod time.Duration
	Retries               int
}

// needs lists the services that must start before this one.
func (s *Service) needs() []string {
	names := slices.Sorted(maps.Keys(s.DependsOn))
	if s.NetworkOf != "" {
		addOnce(&names, s.NetworkOf)
	}
	return names
}

// layKey lays one key over a service. As in Compose, single values are replaced and collections are merged.
func (r *reader) layKey(s *Service, key string, n *yamlfile.Node, dir string) (err error) {
	switch key {
	case "image":
		s.Image, err = n.Text(key)
	case "user":
		s.User, err = n.Text(key)
	case "working_dir":
		s.Workdir, err = n.Text(key)
	case "privileged":
		s.Privileged, err = n.Bool(key)
	case "command":
		s.Command, err = readWords(n, key)
	case "entrypoint":
		s.Entrypoint, err = readWords(n, key)
	case "cap_add":
		err = addTexts(&s.CapAdd, n, key)
	case "security_opt":
		err = addTexts(&s.SecurityOpt, n, key)
	case "environment":
		err = r.layVariables(s.Env, n, key)
	case "build":
		err = r.layBuild(s, n, dir)
	case "volumes":
		err = s.layVolumes(n, dir)
	case "tmpfs":
		for _, item := range oneOrMore(n) {
			target, _, _ := strings.Cut(item.Value, ":")
			s.addVolume(Volume{Target: target})
		}
	case "ports":
		s.layPorts(n)
	case "expose":
		s.Exposed = append([]string{}, s.Exposed...)
		err = addTexts(&s.Exposed, n, key)
	case "depends_on":
		err = s.layDependencies(n)
	case "links":
		err = s.layLinks(n)
	case "hostname", "container_name":
		err = s.addAliases(n)
	case "networks":
		for _, network := range n.Entries {
			if aliases := valueOf(network.Value.Entries, "aliases"); aliases != nil {
				err = cmp.Or(err, s.addAliases(aliases.Items...))
			}
		}
	case "network_mode":
		s.layNetworkMode(n.Value)
	case "healthcheck":
		err = s.Health.lay(n)
	case "profiles":
		s.hasProfile = len(n.Items) > 0
	case "devices", "device_cgroup_rules", "gpus", "pid", "cgroup", "cgroup_parent", "runtime", "secrets", "configs", "volumes_from", "provider", "use_api_socket":
		addOnce(&s.Unsupported, key)
	case "extends", "env_file": // see lay
	case "labels", "tty", "stdin_open", "init", "logging", "pull_policy", "stop_signal", "stop_grace_period", "restart", "shm_size": // a box does without
	default:
		if !strings.HasPrefix(key, "x-") {
			addOnce(&s.NotApplied, key)
		}
	}
	return err
}

// oneOrMore returns the items of a list, or a single value by itself.
func oneOrMore(n *yamlfile.Node) []*yamlfile.Node {
	if n.Kind == yamlfile.Scalar {
		return []*yamlfile.Node{n}
	}
	return n.Items
}

func addTexts(list *[]string, n *yamlfile.Node, what string) error {
	texts, err := n.Texts(what)
	addOnce(list, texts...)
	return err
}

// readWords reads a list, or a string that is split as a shell would, but not run by one.
func readWords(n *yamlfile.Node, what string) (words []string, err error) {
	switch n.Kind {
	case yamlfile.Null:
		return nil, nil
	case yamlfile.Scalar:
		if words, err = shellwords.Parse(n.Value); err != nil {
			err = n.Errorf("%s cannot be split into words: write it as a list", what)
		}
	default:
		words, err = n.Texts(what)
	}
	return append([]string{}, words...), err
}

// layVariables reads a mapping or a list of NAME=value. A name alone takes the host's value.
func (r *reader) layVariables(into map[string]string, n *yamlfile.Node, what string) error {
	if n.Kind == yamlfile.Scalar {
		return n.Errorf("%s must be a list or a mapping", what)
	}
	set := func(name, value string, given bool) {
		if !given {
			value, given = r.lookUp(name)
		}
		if given {
			into[name] = value
		}
	}
	for _, item := range n.Items {
		set(strings.Cut(item.Value, "="))
	}
	for _, entry := range n.Entries {
		set(entry.Key.Value, entry.Value.Value, entry.Value.Kind != yamlfile.Null)
	}
	return nil
}

func (r *reader) layBuild(s *Service, n *yamlfile.Node, dir string) (err error) {
	if s.Build == nil {
		s.Build = &Build{Context: dir, Dockerfile: "Dockerfile", Args: map[string]string{}}
	}
	if context := n.Value + textOf(n.Entries, "context"); context != "" {
		s.Build.Context = state.PathFrom(dir, context)
	}
	for _, entry := range n.Entries {
		switch key := entry.Key.Value; key {
		case "context":
		case "dockerfile":
			s.Build.Dockerfile = entry.Value.Value
		case "target":
			s.Build.Target = entry.Value.Value
		case "args":
			err = r.layVariables(s.Build.Args, entry.Value, "build.args")
		case "ssh", "secrets", "privileged", "entitlements", "additional_contexts", "dockerfile_inline":
			addOnce(&s.Unsupported, "build."+key)
		default:
			addOnce(&s.NotApplied, "build."+key)
		}
	}
	return err
}

func (s *Service) layVolumes(n *yamlfile.Node, dir string) error {
	items, err := n.List("volumes")
	for _, item := range items {
		v := Volume{Source: textOf(item.Entries, "source"), Target: textOf(item.Entries, "target"), ReadOnly: textOf(item.Entries, "read_only") == "true"}
		switch parts := strings.SplitN(item.Value, ":", 3); {
		case item.Kind == yamlfile.Map:
		case len(parts) == 1:
			v.Target = parts[0]
		default:
			v.Source, v.Target = parts[0], parts[1]
			v.ReadOnly = len(parts) == 3 && slices.Contains(strings.Split(parts[2], ","), "ro")
		}
		isBind := textOf(item.Entries, "type") == "bind" || strings.HasPrefix(v.Source, ".") || strings.Contains(v.Source, "/")
		if isBind && !strings.HasPrefix(v.Source, "~") {
			v.Source = state.PathFrom(dir, v.Source)
		}
		if !strings.HasPrefix(v.Target, "/") {
			return item.Errorf("a volume needs an absolute path in the container, and this has %q", v.Target)
		}
		s.addVolume(v)
	}
	return err
}

func (s *Service) addVolume(v Volume) {
	s.Volumes = append(slices.DeleteFunc(s.Volumes, func(had Volume) bool { return had.Target == v.Target }), v)
}

func (s *Service) layPorts(n *yamlfile.Node) {
	for _, item := range n.Items {
		port := item.Value[strings.LastIndex(item.Value, ":")+1:] + textOf(item.Entries, "target")
		if textOf(item.Entries, "protocol") == "udp" {
			port += "/udp"
		}
		addOnce(&s.Ports, strings.TrimSuffix(port, "/tcp"))
	}
}

func (s *Service) layDependencies(n *yamlfile.Node) error {
	for _, item := range oneOrMore(n) {
		s.DependsOn[item.Value] = Started
	}
	for _, entry := range n.Entries {
		condition := cmp.Or(Condition(textOf(entry.Value.Entries, "condition")), Started)
		if condition != Started && condition != Healthy && condition != Completed {
			return entry.Key.Errorf("the condition must be %s, %s or %s", Started, Healthy, Completed)
		}
		s.DependsOn[entry.Key.Value] = condition
	}
	return nil
}

func (s *Service) layLinks(n *yamlfile.Node) error {
	for _, item := range n.Items {
		service, alias, hasAlias := strings.Cut(item.Value, ":")
		s.DependsOn[service] = cmp.Or(s.DependsOn[service], Started)
		if !hasAlias {
			continue
		}
		if err := checkName(item, alias); err != nil {
			return err
		}
		if s.Links == nil {
			s.Links = map[string]string{}
		}
		s.Links[alias] = service
	}
	return nil
}

func (s *Service) addAliases(names ...*yamlfile.Node) error {
	for _, name := range names {
		if err := checkName(name, name.Value); err != nil {
			return err
		}
		addOnce(&s.Aliases, name.Value)
	}
	return nil
}

func (s *Service) layNetworkMode(mode string) {
	s.NetworkOf = ""
	if other, shares := strings.CutPrefix(mode, "service:"); shares {
		s.NetworkOf = other
	} else if !slices.Contains([]string{"", "bridge", "default"}, mode) {
		addOnce(&s.Unsupported, "network_mode: "+mode)
	}
}

func (h *Health) lay(n *yamlfile.Node) error {
	entries, err := n.Map("healthcheck")
	for _, entry := range entries {
		switch key, value := entry.Key.Value, entry.Value; {
		case key == "test" && value.Kind == yamlfile.Scalar:
			h.Test = []string{"CMD-SHELL", value.Value}
		case key == "test":
			h.Test, err = value.Texts(key)
		case key == "disable" && value.Value == "true":
			h.Test = []string{"NONE"}
		case key == "interval":
			h.Interval, err = time.ParseDuration(value.Value)
		case key == "start_period":
			h.StartPeriod, err = time.ParseDuration(value.Value)
		case key == "retries":
			h.Retries, err = strconv.Atoi(value.Value)
		}
		if err != nil {
			return entry.Key.Errorf("healthcheck.%s cannot be %q", entry.Key.Value, entry.Value.Value)
		}
	}
	return err
}
