package devcontainer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"paddock/internal/image"
)

// Merge lays the Features over the label of the image, and the file over those.
//
// A ${localEnv:NAME} of the label or of a Feature counts as unset, since nobody saw it
// when the file was trusted. It is among the Asks.
func (c *Container) Merge(config image.Config, features []*Feature) (Settings, error) {
	entries, err := readLabel(config)
	if err != nil {
		return Settings{}, err
	}
	for _, feature := range features {
		entries = append(entries, feature.entry)
	}
	valuesOf := func(e entry) *values {
		own := c.values
		own.asked = map[string]bool{}
		if e.foreign {
			own.hostEnv = func(string) (string, bool) { return "", false }
		}
		return &own
	}
	s, err := merge(append(entries, c.entry), config.Env, valuesOf)
	s.ContainerUser = cmp.Or(s.ContainerUser, config.User)
	s.RemoteUser = cmp.Or(s.RemoteUser, s.ContainerUser)
	return s, err
}

// merge follows the specification: of single values the last wins, commands
// are collected in order, and ports and asks are united.
func merge(entries []entry, imageEnv []string, valuesOf func(entry) *values) (Settings, error) {
	var s Settings
	all := make([]*values, len(entries))
	s.ContainerEnv = slices.Clone(imageEnv)
	for i, e := range entries {
		all[i] = valuesOf(e)
		s.ContainerEnv = withVariables(s.ContainerEnv, e.containerEnv, all[i].in(imageEnv))
	}
	s.RemoteEnv = slices.Clone(s.ContainerEnv)
	for i, e := range entries {
		expand := all[i].in(s.ContainerEnv)
		s.addSingleValues(e, expand)
		s.addCommands(e, expand)
		s.addAsks(e, all[i].withoutHost().in(s.ContainerEnv))
		if err := s.addPorts(e, expand); err != nil {
			return s, err
		}
		for _, name := range slices.Sorted(maps.Keys(all[i].asked)) {
			if e.foreign {
				s.Asks = append(s.Asks, Ask{Source: e.source, Key: "localEnv", Words: []string{name}})
			}
		}
	}
	slices.SortStableFunc(s.Creation, creationOrder)
	return s, nil
}

// withVariables sets variables in env, and takes out those that are null.
func withVariables(env []string, variables []variable, expand func(string) string) []string {
	for _, v := range variables {
		env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, v.name+"=") })
		if !v.unset {
			env = append(env, v.name+"="+expand(v.value))
		}
	}
	return env
}

func (s *Settings) addSingleValues(e entry, expand func(string) string) {
	s.ContainerUser = cmp.Or(expand(e.containerUser), s.ContainerUser)
	s.RemoteUser = cmp.Or(expand(e.remoteUser), s.RemoteUser)
	s.RemoteEnv = withVariables(s.RemoteEnv, e.remoteEnv, expand)
	s.OverrideCommand = cmp.Or(e.overrideCommand, s.OverrideCommand)
}

func (s *Settings) addCommands(e entry, expand func(string) string) {
	for _, command := range e.commands {
		command.Parts = slices.Clone(command.Parts)
		for i, part := range command.Parts {
			command.Parts[i].Argv = expandAll(part.Argv, expand)
		}
		switch command.Key {
		case entrypoint:
			s.Entrypoints = append(s.Entrypoints, command)
		case postStart:
			s.PostStart = append(s.PostStart, command)
		case postAttach:
			s.PostAttach = append(s.PostAttach, command)
		default:
			s.Creation = append(s.Creation, command)
		}
	}
}

func (s *Settings) addAsks(e entry, expand func(string) string) {
	if e.workspaceMount != nil {
		s.WorkspaceMount = expandMount(*e.workspaceMount, expand)
	}
	add := func(ask Ask) { s.Asks = append(slices.DeleteFunc(s.Asks, ask.isSame), ask) }
	for _, written := range e.mounts {
		mount := expandMount(written, expand)
		add(Ask{Source: e.source, Key: "mounts", Words: []string{mount.String()}, Mount: mount})
	}
	for _, ask := range e.asks {
		add(ask)
	}
}

func (s *Settings) addPorts(e entry, expand func(string) string) error {
	for _, written := range e.ports {
		ports, err := parsePorts(written.key, expand(written.text))
		if err != nil && e.foreign {
			return fmt.Errorf("%s: %w", e.source, err)
		} else if err != nil {
			return err
		}
		for _, port := range ports {
			port.Source, port.Key = e.source, written.key
			s.Ports = append(slices.DeleteFunc(s.Ports, port.isSame), port)
		}
		if len(s.Ports) > mostPorts {
			return fmt.Errorf("%s: the ports are over the limit of %d", written.key, mostPorts)
		}
	}
	return nil
}

func expandAll(words []string, expand func(string) string) []string {
	expanded := make([]string, len(words))
	for i, word := range words {
		expanded[i] = expand(word)
	}
	return expanded
}

func expandMount(mount Mount, expand func(string) string) *Mount {
	mount.Source, mount.Target = expand(mount.Source), expand(mount.Target)
	return &mount
}
