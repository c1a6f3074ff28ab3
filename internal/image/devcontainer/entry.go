package devcontainer

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// An entry is the settings of one source, with its variables still in place:
// the file, a Feature, or one item of an image's label.
type entry struct {
	source string
	// foreign says that it is not from the file, so nobody has approved its host variables.
	foreign bool

	containerUser, remoteUser string
	containerEnv, remoteEnv   []variable
	overrideCommand           *bool

	commands       []Command
	ports          []writtenPort
	mounts         []Mount
	workspaceMount *Mount
	asks           []Ask // all but mounts and host variables
}

type writtenPort struct{ key, text string }

// The keys that hold commands.
const (
	onCreate      = "onCreateCommand"
	updateContent = "updateContentCommand"
	postCreate    = "postCreateCommand"
	postStart     = "postStartCommand"
	postAttach    = "postAttachCommand"
	entrypoint    = "entrypoint"
)

// takeEntry takes the keys that a label may hold too.
func takeEntry(from *object, source string) entry {
	e := entry{source: source}
	e.containerUser, e.remoteUser = from.text("containerUser"), from.text("remoteUser")
	e.containerEnv, e.remoteEnv = takeEnv(from, "containerEnv"), takeEnv(from, "remoteEnv")
	e.overrideCommand = from.flag("overrideCommand")
	// Every box has an init, and its user owns the project's files.
	from.flag("init")
	from.flag("updateRemoteUserUID")

	for _, key := range []string{entrypoint, onCreate, updateContent, postCreate, postStart, postAttach} {
		if parts := takeCommand(from, key); len(parts) > 0 {
			e.commands = append(e.commands, Command{Source: source, Key: key, Parts: parts})
		}
	}
	e.takePorts(from, "forwardPorts")
	for _, raw := range from.items("mounts") {
		e.mounts = append(e.mounts, readMount(from, "mounts", raw))
	}
	if privileged := from.flag("privileged"); privileged != nil && *privileged {
		e.ask(Privileged)
	}
	for _, key := range []string{"capAdd", "securityOpt"} {
		for _, value := range from.textOrList(key) {
			e.ask(key, value)
		}
	}
	return e
}

// takeHostSettings takes the keys that only the file may hold.
func (e *entry) takeHostSettings(top, build *object) {
	e.takePorts(top, "appPort")
	if text := top.text("workspaceMount"); text != "" {
		mount := parseMount(top, "workspaceMount", text)
		e.workspaceMount = &mount
	}
	if words := top.list("runArgs"); len(words) > 0 {
		e.ask("runArgs", words...)
	}
	if words := build.list("options"); len(words) > 0 {
		e.ask("build.options", words...)
	}
	if len(takeCommand(top, Initialize)) > 0 {
		e.ask(Initialize)
	}
}

func (e *entry) ask(key string, words ...string) {
	e.asks = append(e.asks, Ask{Source: e.source, Key: key, Words: words})
}

func takeEnv(from *object, key string) []variable {
	variables := from.variables(key)
	for _, v := range variables {
		if v.name == "" || strings.ContainsAny(v.name, "=\x00") {
			from.fail(key, "an object of variables, and "+strconv.Quote(v.name)+" cannot name one")
		}
	}
	return variables
}

func (e *entry) takePorts(from *object, key string) {
	for _, raw := range from.items(key) {
		text, ok := plainText(raw)
		if !ok {
			from.fail(key, "a list of numbers and strings")
		}
		e.ports = append(e.ports, writtenPort{key, text})
	}
}

// takeCommand reads a string, a list, or an object of those. Empty ones are left out.
func takeCommand(from *object, key string) (parts []Part) {
	if !from.startsWith(key, '{') {
		if argv := takeArgv(from, key); len(argv) > 0 {
			parts = append(parts, Part{Argv: argv})
		}
		return parts
	}
	named := from.child(key)
	for _, name := range named.names {
		if argv := takeArgv(named, name); len(argv) > 0 {
			parts = append(parts, Part{Name: name, Argv: argv})
		}
	}
	return parts
}

func takeArgv(from *object, key string) []string {
	if !from.startsWith(key, '"') {
		return take[[]string](from, key, "a command: a string or a list of strings")
	}
	if line := from.text(key); strings.TrimSpace(line) != "" {
		return []string{"/bin/sh", "-c", line}
	}
	return nil
}

// readMount reads an object, or a string as docker run --mount takes it.
func readMount(from *object, key string, raw json.RawMessage) Mount {
	if text, ok := plainText(raw); ok {
		return parseMount(from, key, text)
	}
	fields := from.inner(key, raw)
	mount := Mount{Type: fields.text("type"), Source: fields.text("source"), Target: fields.text("target")}
	return mount.checked(from, key)
}

func parseMount(from *object, key, text string) Mount {
	var mount Mount
	for field := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		switch strings.ToLower(name) {
		case "type":
			mount.Type = value
		case "source", "src":
			mount.Source = value
		case "target", "destination", "dst":
			mount.Target = value
		case "readonly", "ro":
			mount.ReadOnly = value != "false" && value != "0"
		case "", "consistency": // a hint for Docker Desktop
		default:
			mount.Options = append(mount.Options, field)
		}
	}
	return mount.checked(from, key)
}

func (m Mount) checked(from *object, key string) Mount {
	if m.Target == "" {
		from.fail(key, "written with a target, as in type=volume,source=NAME,target=/PATH")
	}
	m.Type = cmp.Or(m.Type, "volume")
	return m
}
