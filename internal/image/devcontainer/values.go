package devcontainer

import (
	"path"
	"strings"

	"paddock/internal/image"
	"paddock/internal/sys/environ"
)

// idLength is that of other tools' ${devcontainerId}.
const idLength = 52

// values are what replaces the ${...} forms of the file.
type values struct {
	file, folder, workdir string
	hostEnv               func(string) (string, bool)
	asked                 map[string]bool // the host's variables that were looked up
}

// withoutHost leaves the host's variables as they are written. It is for what is
// never granted, and so needs no trust.
func (v values) withoutHost() *values {
	v.hostEnv = nil
	return &v
}

// in returns expand for a box with that environment.
func (v *values) in(boxEnv []string) func(string) string {
	return func(text string) string { return v.expand(text, boxEnv) }
}

// expand leaves a form that it does not know as it is, as editors do.
func (v *values) expand(text string, boxEnv []string) string {
	var expanded strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		form, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return expanded.String() + text
		}
		expanded.WriteString(before + v.value(form, boxEnv))
		text = after
	}
}

func (v *values) value(form string, boxEnv []string) string {
	kind, rest, _ := strings.Cut(form, ":")
	name, fallback, _ := strings.Cut(rest, ":")
	switch kind {
	case "localEnv", "env":
		if v.hostEnv == nil {
			break
		}
		v.asked[name] = true
		if value, ok := v.hostEnv(name); ok {
			return value
		}
		return fallback
	case "containerEnv":
		if value, ok := environ.Lookup(boxEnv, name); ok {
			return value
		}
		return fallback
	case "localWorkspaceFolder":
		return v.folder
	case "localWorkspaceFolderBasename":
		return path.Base(v.folder)
	case "containerWorkspaceFolder":
		return v.workdir
	case "containerWorkspaceFolderBasename":
		return path.Base(v.workdir)
	case "devcontainerId":
		return image.Key(v.folder, v.file)[:idLength]
	}
	return "${" + form + "}"
}
