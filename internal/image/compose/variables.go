package compose

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
	"paddock/internal/sys/yamlfile"
)

// longestValue is what Linux allows one word of a command.
const longestValue = 128 << 10

// lookUp finds a variable on the host or else in .env, as Compose does.
func (r *reader) lookUp(name string) (string, bool) {
	if value, set := r.host.Env(name); set {
		addOnce(&r.project.HostVariables, name)
		return value, true
	}
	value, set := r.dotEnv[name]
	return value, set
}

// expandAll fills in the variables in all the values below n.
func (r *reader) expandAll(n *yamlfile.Node) (err error) {
	if r.expanded[n] {
		return nil
	}
	r.expanded[n] = true
	if n.Value, err = expand(n.Value, r.lookUp); err != nil {
		return n.Errorf("%w", err)
	}
	for _, item := range n.Items {
		err = cmp.Or(err, r.expandAll(item))
	}
	for _, entry := range n.Entries {
		err = cmp.Or(err, r.expandAll(entry.Value))
	}
	return err
}

// expand fills in $NAME, and ${NAME} with any of the operators :- - :+ + :? and ?. $$ is a dollar sign.
func expand(text string, lookUp func(string) (string, bool)) (string, error) {
	var result strings.Builder
	for result.Len() <= longestValue && len(text) <= longestValue {
		before, rest, found := strings.Cut(text, "$")
		result.WriteString(before)
		switch name := leadingName(rest); {
		case !found:
			return result.String(), nil
		case name != "":
			value, _ := lookUp(name)
			result.WriteString(value)
			text = rest[len(name):]
		case strings.HasPrefix(rest, "{"):
			end := closingBrace(rest)
			if end < 0 {
				return "", errors.New("a ${ has no closing brace: write $$ for a dollar sign")
			}
			value, err := expandBraced(rest[1:end], lookUp)
			if err != nil {
				return "", err
			}
			result.WriteString(value)
			text = rest[end+1:]
		default:
			result.WriteByte('$')
			text = strings.TrimPrefix(rest, "$")
		}
	}
	return "", fmt.Errorf("a value is over the limit of %d KiB", longestValue>>10)
}

func expandBraced(inner string, lookUp func(string) (string, bool)) (string, error) {
	name := leadingName(inner)
	value, set := lookUp(name)
	if name != "" && name == inner {
		return value, nil
	}
	operation, emptyIsUnset := strings.CutPrefix(inner[len(name):], ":")
	if name == "" || strings.IndexAny(operation, "-+?") != 0 {
		return "", fmt.Errorf("${%s} is no variable: write $$ for a dollar sign", inner)
	}
	set = set && (value != "" || !emptyIsUnset)
	switch operator, word := operation[0], operation[1:]; {
	case operator == '-' && !set, operator == '+' && set:
		return expand(word, lookUp)
	case operator == '?' && !set:
		return "", fmt.Errorf("the variable %s must be set: %s", name, cmp.Or(word, "set it, or put it in .env"))
	}
	return value, nil
}

func leadingName(text string) string {
	for i, c := range text {
		isLetter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !isLetter && (i == 0 || c < '0' || c > '9') {
			return text[:i]
		}
	}
	return text
}

// closingBrace returns the position of the brace that closes the one at the start, or -1.
func closingBrace(text string) int {
	depth := 0
	for i, c := range text {
		switch c {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

func (r *reader) layEnvFiles(s *Service, files *yamlfile.Node, dir string) error {
	for _, item := range oneOrMore(files) {
		file := item.Value + textOf(item.Entries, "path")
		variables, err := r.readEnvFile(state.PathFrom(dir, file), textOf(item.Entries, "required") != "false")
		if err != nil {
			return item.Errorf("env_file: %w", err)
		}
		maps.Copy(s.Env, variables)
	}
	return nil
}

// readEnvFile reads lines of NAME=value.
func (r *reader) readEnvFile(file string, required bool) (map[string]string, error) {
	// A folder called .env is a virtual environment.
	if info, err := os.Stat(file); !required && (errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir()) {
		return nil, nil
	}
	file, err := r.host.Locate(file)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	addOnce(&r.project.EnvFiles, file)
	variables := map[string]string{}
	lookUp := func(name string) (string, bool) {
		if value, set := variables[name]; set {
			return value, true
		}
		return r.lookUp(name)
	}
	for i, line := range strings.Split(string(text), "\n") {
		line = strings.TrimPrefix(strings.TrimSpace(line), "export ")
		name, written, assigns := strings.Cut(line, "=")
		if !assigns || strings.HasPrefix(line, "#") {
			continue
		}
		if variables[strings.TrimSpace(name)], err = envValue(strings.TrimSpace(written), lookUp); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
	}
	return variables, nil
}

// envValue takes the quotes or the comment off a value, and fills in its variables.
func envValue(written string, lookUp func(string) (string, bool)) (string, error) {
	if !strings.HasPrefix(written, `"`) && !strings.HasPrefix(written, "'") {
		value, _, _ := strings.Cut(written, " #")
		return expand(strings.TrimSpace(value), lookUp)
	}
	for end := 1; end < len(written); end++ {
		switch {
		case written[end] == '\\':
			end++
		case written[end] != written[0]:
		case written[0] == '\'':
			return strings.ReplaceAll(written[1:end], `\'`, "'"), nil
		default:
			escapes := strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, "$$")
			return expand(escapes.Replace(written[1:end]), lookUp)
		}
	}
	return "", errors.New(`the quote does not close on its line: write a line break as \n in double quotes`)
}
