package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/yamlfile"
)

// A rule says how one key is laid over another recipe. None changes what the recipes share.
type rule struct {
	// clear sets the key back to its default.
	clear func(*Recipe)
	// lay is called only if over has the key written.
	lay func(into *Recipe, over Recipe) error
	// drop takes one item away, and reports whether it was there. It is nil for a key without items.
	drop func(from *Recipe, item string) bool
}

// rules has one for each key but extends and without, which direct the merge.
func rules() map[string]rule {
	return map[string]rule{
		"description": replaced(func(r *Recipe) *string { return &r.Description }),
		"image":       replaced(func(r *Recipe) **Image { return &r.Image }),
		"setup":       replaced(func(r *Recipe) **Setup { return &r.Setup }),
		"command":     replaced(func(r *Recipe) *[]string { return &r.Command }),
		"workdir":     replaced(func(r *Recipe) *string { return &r.Workdir }),
		"user":        replaced(func(r *Recipe) *string { return &r.User }),
		"keep":        replaced(func(r *Recipe) *bool { return &r.Keep }),
		"target":      replaced(func(r *Recipe) *string { return &r.Target }),
		"publish":     replaced(func(r *Recipe) *bool { return &r.Publish }),
		"nested":      replaced(func(r *Recipe) *string { return &r.Nested }),
		"env":         byKey(func(r *Recipe) *map[string]string { return &r.Env }),
		// A secret is replaced whole, so that no recipe gives another's value new hosts without naming its source.
		"secrets":    byKey(func(r *Recipe) *map[string]Secret { return &r.Secrets }),
		"tools":      byName(func(r *Recipe) *[]Tool { return &r.Tools }, func(t Tool) string { return t.Name }),
		"sources":    byName(func(r *Recipe) *[]Source { return &r.Sources }, sourceName),
		"sockets":    byName(func(r *Recipe) *[]Socket { return &r.Sockets }, func(s Socket) string { return path.Clean(s.Path) }),
		"ports":      byName(func(r *Recipe) *[]string { return &r.Ports }, BoxSide),
		"host_ports": byName(func(r *Recipe) *[]uint16 { return &r.HostPorts }, func(port uint16) string { return strconv.Itoa(int(port)) }),
		"egress":     {clear: func(r *Recipe) { r.Egress = nil }, lay: layEgress, drop: dropHost},
		"resources":  {clear: func(r *Recipe) { r.Resources = cgroup.Limits{} }, lay: layResources, drop: dropLimit},
		"agent":      {clear: func(r *Recipe) { r.Agent = nil }, lay: layAgent, drop: dropOfAgent},
	}
}

// merge lays a recipe over another. written is the mapping that it was read from,
// which tells a key that is left out from one that is empty.
func merge(base, over Recipe, written *yamlfile.Node, what string) (Recipe, error) {
	merged, all := base, rules()
	for _, name := range over.Without {
		key, item, hasItem := strings.Cut(name, ".")
		if !hasItem {
			all[key].clear(&merged)
		} else if !all[key].drop(&merged, item) {
			return merged, valueOf(written, "without").Errorf("%s inherits no %s to be without: see dabs recipes --print %s", what, name, over.Extends)
		}
	}
	for _, entry := range written.Entries {
		rule, merges := all[entry.Key.Value]
		if !merges {
			continue
		}
		if isEmpty(entry.Value) {
			rule.clear(&merged)
		}
		if err := rule.lay(&merged, over); err != nil {
			return merged, entry.Key.Errorf("%s: %w", what, err)
		}
	}
	return merged, checkRecipe(merged, written, what)
}

func isEmpty(n *yamlfile.Node) bool { return n.Value == "" && len(n.Items)+len(n.Entries) == 0 }

// valueOf returns the value of a key that a mapping is known to have.
func valueOf(n *yamlfile.Node, key string) *yamlfile.Node {
	return n.Entries[slices.IndexFunc(n.Entries, func(e yamlfile.Entry) bool { return e.Key.Value == key })].Value
}

func readWithout(n *yamlfile.Node, what string) ([]string, error) {
	all := rules()
	return readEach(n, what, func(name string) (string, error) {
		key, _, hasItem := strings.Cut(name, ".")
		switch rule, known := all[key]; {
		case !known:
			return "", fmt.Errorf("%q is no key of a recipe: write KEY or KEY.ITEM, as in [ports, env.CI]", key)
		case hasItem && rule.drop == nil:
			return "", fmt.Errorf("%s has no items to leave out: write %[1]s alone", key)
		}
		return name, nil
	})
}

func cleared[T any](field func(*Recipe) *T) func(*Recipe) {
	return func(r *Recipe) {
		var zero T
		*field(r) = zero
	}
}

// replaced is the rule for a key that has one value.
func replaced[T any](field func(*Recipe) *T) rule {
	return rule{clear: cleared(field), lay: func(into *Recipe, over Recipe) error {
		*field(into) = *field(&over)
		return nil
	}}
}

// byKey is the rule for a mapping.
func byKey[T any](field func(*Recipe) *map[string]T) rule {
	lay := func(into *Recipe, over Recipe) error {
		merged := map[string]T{}
		maps.Copy(merged, *field(into))
		maps.Copy(merged, *field(&over))
		*field(into) = merged
		return nil
	}
	drop := func(from *Recipe, key string) bool {
		left := maps.Clone(*field(from))
		_, had := left[key]
		delete(left, key)
		*field(from) = left
		return had
	}
	return rule{cleared(field), lay, drop}
}

// byName is the rule for a list. The new items come last, and put out those of the same name.
func byName[T any](field func(*Recipe) *[]T, nameOf func(T) string) rule {
	index := func(list []T, name string) int {
		return slices.IndexFunc(list, func(item T) bool { return nameOf(item) == name })
	}
	lay := func(into *Recipe, over Recipe) error {
		added := *field(&over)
		// The layer itself may have several of one name, such as two ports that lead to the same.
		kept := slices.DeleteFunc(slices.Clone(*field(into)), func(item T) bool { return index(added, nameOf(item)) >= 0 })
		*field(into) = slices.Concat(kept, added)
		return nil
	}
	drop := func(from *Recipe, name string) bool {
		had := index(*field(from), name) >= 0
		*field(from) = slices.DeleteFunc(slices.Clone(*field(from)), func(item T) bool { return nameOf(item) == name })
		return had
	}
	return rule{cleared(field), lay, drop}
}

// sourceName is a source's path in the box or, where there is no box, on the host.
func sourceName(s Source) string {
	_, origin, _ := s.Origin()
	return path.Clean(cmp.Or(s.Path, origin))
}

func layResources(into *Recipe, over Recipe) error {
	limits := &into.Resources
	limits.CPUs = cmp.Or(over.Resources.CPUs, limits.CPUs)
	limits.Memory = cmp.Or(over.Resources.Memory, limits.Memory)
	limits.Pids = cmp.Or(over.Resources.Pids, limits.Pids)
	return nil
}

func dropLimit(from *Recipe, name string) bool {
	before := from.Resources
	switch name {
	case "cpus":
		from.Resources.CPUs = 0
	case "memory":
		from.Resources.Memory = 0
	case "pids":
		from.Resources.Pids = 0
	}
	return from.Resources != before
}

// layEgress joins two lists of a kind. A deny-list only ever narrows, and all else replaces.
func layEgress(into *Recipe, over Recipe) error {
	below, hosts := into.Egress.modeAndList()
	switch mode, added := over.Egress.modeAndList(); {
	case mode == policy.Allow && below == policy.Allow:
		into.Egress = &Egress{Allow: union(hosts, added)}
	case mode == policy.Deny && below == policy.Deny:
		into.Egress = &Egress{Deny: union(hosts, added)}
	case mode == policy.Deny && below == policy.Allow:
		return denyInAllowList(into, added)
	case mode == policy.Deny && below == policy.None:
	default:
		into.Egress = over.Egress
	}
	return nil
}

// union returns a list with the items of another that it lacks.
func union(list, added []string) []string {
	joined := slices.Clone(list)
	for _, item := range added {
		if !slices.Contains(joined, item) {
			joined = append(joined, item)
		}
	}
	return joined
}

// denyInAllowList takes out the entries that the denied hosts cover. One list cannot say "this, but not that part of it".
func denyInAllowList(r *Recipe, hosts []string) error {
	denied, err := policy.ParsePatterns(hosts)
	if err != nil {
		return err
	}
	for _, host := range r.Egress.Allow {
		entry, err := (&Egress{Allow: []string{host}}).Rules()
		switch {
		case err != nil:
			return err
		case host == Packages && !slices.Contains(hosts, Packages):
		case policy.Rules{Mode: policy.Allow, Patterns: denied}.Covers(entry):
			dropHost(r, host)
		case !policy.Rules{Mode: policy.Deny, Patterns: denied}.Covers(entry):
			return fmt.Errorf("egress denies what may be a part of %s, which the recipe below allows: deny all of that, or none of it", host)
		}
	}
	return nil
}

func dropHost(from *Recipe, host string) bool {
	mode, hosts := from.Egress.modeAndList()
	left := slices.DeleteFunc(slices.Clone(hosts), func(other string) bool { return other == host })
	switch {
	case len(left) == len(hosts):
		return false
	case mode == policy.Deny:
		from.Egress = &Egress{Deny: left}
	case len(left) == 0:
		// An empty allow-list would read as open.
		from.Egress = &Egress{Mode: string(policy.None)}
	default:
		from.Egress = &Egress{Allow: left}
	}
	return true
}

func layAgent(into *Recipe, over Recipe) error {
	into.Agent = into.Agent.overlaid(over.Agent)
	return nil
}

// dropOfAgent sets back one key of the agent block.
func dropOfAgent(from *Recipe, key string) bool {
	if from.Agent == nil {
		return false
	}
	agent := *from.Agent
	from.Agent = &agent
	switch key {
	case "name":
		agent.Name = ""
	case "prompt":
		agent.Prompt = nil
	case "resume":
		agent.Resume = nil
	case "conversation":
		agent.Conversation = ""
	case "folders":
		agent.Folders = nil
	case "instructions":
		agent.Instructions = ""
	case "copy":
		agent.Copy = nil
	case "settings":
		agent.Settings = nil
	case "variables":
		agent.Variables = nil
	case "keys":
		agent.Keys = nil
	case "login":
		agent.Login = nil
	case "background_hosts":
		agent.BackgroundHosts = nil
	case "signs":
		agent.Signs = AgentSigns{}
	default:
		return false
	}
	return true
}
