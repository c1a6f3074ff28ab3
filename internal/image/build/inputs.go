package build

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
)

// CommandInputs lists the files and folders of the context that a RUN with a
// network may see, by their paths on the host and with their change times. It
// errs towards more, and leaves it to the build to report what cannot be read.
func (r Request) CommandInputs() map[string]int64 {
	file, err := readDockerfile(r.Dockerfile)
	if err != nil {
		return nil
	}
	folder, err := (&builder{Request: r}).contextFolder()
	if err != nil {
		return nil
	}
	view, err := folder.Open()
	if err != nil {
		return nil
	}
	defer view.Close()
	inputs := map[string]int64{}
	for _, pattern := range file.patternsBeforeCommands() {
		if strings.ContainsAny(pattern, `$"'\`) {
			pattern = "." // it is known only once the build has got there
		}
		matches, _ := view.Select([]string{pattern})
		for i := range matches {
			// The name too, which may be a link to the files.
			inputs[filepath.Join(r.Context, matches[i].Name)] = view.Restat("./" + matches[i].Name).Changed
			for node := range matches[i].Node.All() {
				inputs[filepath.Join(r.Context, node.Path)] = node.Stamp.Changed
			}
		}
	}
	// The top folder also changes with files that are ignored.
	delete(inputs, r.Context)
	return inputs
}

// patternsBeforeCommands lists what is taken from the context up to the last RUN with a network.
func (f *dockerfile) patternsBeforeCommands() []string {
	var patterns []string
	seen := 0
	for _, stage := range f.stages {
		for _, command := range stage.Commands {
			switch c := command.(type) {
			case *instructions.CopyCommand:
				if c.From == "" {
					patterns = append(patterns, copiedFromContext(c)...)
				}
			case *instructions.AddCommand:
				patterns = append(patterns, c.SourcePaths...)
			case *instructions.RunCommand:
				patterns = append(patterns, boundFromContext(c)...)
				if instructions.GetNetwork(c) != instructions.NetworkNone {
					seen = len(patterns)
				}
			}
		}
	}
	return patterns[:seen]
}

// copiedFromContext gives the whole folder in which a "**" of --parents searches.
func copiedFromContext(command *instructions.CopyCommand) []string {
	patterns := slices.Clone(command.SourcePaths)
	for i, pattern := range patterns {
		if before, _, found := strings.Cut(pattern, "**"); found && command.Parents {
			patterns[i] = path.Dir(before + "*")
		}
	}
	return patterns
}

func boundFromContext(command *instructions.RunCommand) []string {
	// A mount's options are read only when they are expanded.
	if command.Expand(func(word string) (string, error) { return word, nil }) != nil {
		return []string{"."}
	}
	var patterns []string
	for _, mount := range instructions.GetMounts(command) {
		if mount.Type == instructions.MountTypeBind && mount.From == "" {
			patterns = append(patterns, "./"+mount.Source)
		}
	}
	return patterns
}
