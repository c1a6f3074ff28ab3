package dabs

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/front/term"
	"paddock/internal/sys/cgroup"
)

// describeRecipe adds a row for each thing that a recipe sets.
func describeRecipe(table *term.Table, r recipe.Recipe) {
	if r.Image != nil {
		table.Field("image", r.Image.String())
		table.Field("egress", r.Egress.String())
	}
	var tools []string
	for _, tool := range r.Tools {
		tools = append(tools, tool.Name)
	}
	table.Field("tools", strings.Join(tools, " "))
	describeSetup(table, r.Setup)
	table.Field("target", r.Target)
	table.Field("user", r.User)
	table.Field("workdir", r.Workdir)
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		table.Field("env", name+"="+r.Env[name])
	}
	for _, source := range r.Sources {
		kind, text, _ := source.Origin()
		if source.Path != "" {
			text += " -> " + source.Path
		}
		if source.ReadOnly {
			text += " (read-only)"
		}
		table.Field(string(kind), text)
		table.Field("exclude", term.Quote(source.Exclude...))
	}
	for _, socket := range r.Sockets {
		table.Field("socket", socket.Socket+" -> "+socket.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Secrets)) {
		s := r.Secrets[name]
		source := s.FromFile + term.Quote(s.FromCommand...)
		if s.FromEnv != "" {
			source = "$" + s.FromEnv
		}
		table.Field("secret", fmt.Sprintf("%s from %s, for %s", name, source, strings.Join(s.Hosts, ", ")))
	}
	describeAgent(table, r.Agent)
	table.Field("ports", strings.Join(r.Ports, " "))
	table.Field("host_ports", strings.Trim(fmt.Sprint(r.HostPorts), "[]"))
	if r.Publish {
		table.Field("publish", "true")
	}
	table.Field("nested", r.Nested)
	var limits []string
	eachLimit(cgroup.Usage{Limits: r.Resources}, func(key, _, limit string) { limits = append(limits, key+" "+limit) })
	table.Field("resources", strings.Join(limits, ", "))
	table.Field("command", term.Quote(r.Command...))
}

func describeSetup(table *term.Table, setup *recipe.Setup) {
	switch {
	case setup.HasCommand():
		table.Field("setup", term.Quote(setup.Run...))
		table.Field("inputs", term.Quote(setup.Inputs...))
	case setup != nil:
		table.Field("setup", "false")
	}
}

// describeAgent adds what an agent block takes from this machine.
func describeAgent(table *term.Table, agent *recipe.Agent) {
	if agent == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(agent.Keys)) {
		table.Field("key", fmt.Sprintf("$%s if it is set, for %s", name, strings.Join(agent.Keys[name].Hosts, ", ")))
	}
	if agent.Login != nil {
		table.Field("login", "kept from "+agent.Login.File+" in the box, if no key is set")
	}
	table.Field("copies", strings.TrimSpace(agent.Instructions+" "+strings.Join(agent.Copy, " ")))
}

// eachLimit visits the resources that are limited.
func eachLimit(u cgroup.Usage, visit func(key, used, limit string)) {
	if u.Limits.CPUs > 0 {
		visit("cpus", fmt.Sprintf("%.2f s used, at most", u.CPUSeconds), fmt.Sprint(u.Limits.CPUs))
	}
	if u.Limits.Memory > 0 {
		visit("memory", cgroup.Size(u.Memory)+" of", cgroup.Size(u.Limits.Memory))
	}
	if u.Limits.Pids > 0 {
		visit("pids", fmt.Sprint(u.Pids, " of"), strconv.FormatInt(u.Limits.Pids, 10))
	}
}
